//go:build !noasm

package qmatrix

import (
	"slices"

	"github.com/klauspost/cpuid/v2"

	"github.com/kfrt/kfrt/internal/simd"
)

var (
	neon    = Kernels{Name: simd.NEON, Speedup: 0.9, MacsPerNanosecond: 20, forms: []Form{Words}, wordGroup: 1, lanes: 4, isVector: true}
	neonDot = Kernels{Name: simd.NEON + "+dotprod", Speedup: 3, MacsPerNanosecond: 80, forms: []Form{Bytes}, lanes: 4, isVector: true}
)

func vectorKernels(isa string) *Kernels {
	switch {
	case isa != simd.NEON:
		return nil
	case cpuid.CPU.Supports(cpuid.ASIMDDP):
		return &neonDot
	}
	return &neon
}

// variants lists the assembly that this CPU can run.
func variants() []*Kernels { return slices.Compact([]*Kernels{vectorKernels(simd.NEON), &neon}) }
