//go:build !noasm

package qmatrix

import "github.com/kfrt/kfrt/internal/simd"

var avx2 = Kernels{Name: simd.AVX2, Speedup: 2.4, MacsPerNanosecond: 100, forms: []Form{Quads, Pairs, Words}, wordGroup: 2, lanes: 8, isVector: true}

// besideAVX512 is the same routines, which then compete with float32 vectors twice as wide.
var besideAVX512 = func() Kernels {
	k := avx2
	k.Speedup = 1.3
	return k
}()

func vectorKernels(isa string) *Kernels {
	switch isa {
	case simd.AVX512:
		return &besideAVX512
	case simd.AVX2:
		return &avx2
	}
	return nil
}

// variants lists the assembly that this CPU can run.
func variants() []*Kernels {
	if _, err := simd.Lookup(simd.AVX2); err != nil {
		return nil
	}
	return []*Kernels{&avx2}
}
