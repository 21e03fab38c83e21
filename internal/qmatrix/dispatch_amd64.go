//go:build !noasm

package qmatrix

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/kfrt/kfrt/internal/simd"
)

func avx2Kernels(name string, speedup float64, splitsSums bool) *Kernels {
	return &Kernels{
		Name: name, Speedup: speedup, MacsPerNanosecond: 40 * speedup,
		forms: []Form{Quads, Pairs, Words}, wordGroup: 2, lanes: 8, isVector: true, splitsSums: splitsSums,
	}
}

// The first speed-up is BenchmarkTile's on Zen 1. The others follow from the counts of ports and instructions.
var (
	oneMultiplier = avx2Kernels(simd.AVX2+"-split", 1.6, true)
	avx2          = avx2Kernels(simd.AVX2, 2.3, false)
	// besideAVX512 competes with float32 vectors that are twice as wide.
	besideAVX512 = avx2Kernels(simd.AVX2, 1.2, false)
)

// hasOneMultiplier is true of Zen 1 and 2, and of Hygon's form of Zen 1.
var hasOneMultiplier = (cpuid.CPU.IsVendor(cpuid.AMD) || cpuid.CPU.IsVendor(cpuid.Hygon)) && cpuid.CPU.Family <= 0x18

func vectorKernels(isa string) *Kernels {
	switch {
	case isa == simd.AVX512:
		return besideAVX512
	case isa != simd.AVX2:
		return nil
	case hasOneMultiplier:
		return oneMultiplier
	}
	return avx2
}

// variants lists the assembly that this CPU can run.
func variants() []*Kernels {
	if _, err := simd.Lookup(simd.AVX2); err != nil {
		return nil
	}
	return []*Kernels{avx2, oneMultiplier}
}
