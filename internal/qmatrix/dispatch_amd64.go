//go:build !noasm

package qmatrix

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/kfrt/kfrt/internal/simd"
)

func amd64Kernels(name string, speedup, floatMacsPerNanosecond float64, tiles int, forms ...Form) *Kernels {
	return &Kernels{
		Name: name, Speedup: speedup, MacsPerNanosecond: speedup * floatMacsPerNanosecond,
		forms: forms, wordGroup: 2, lanes: 8, isVector: true, tiles: tiles,
	}
}

// This speed-up is from BenchmarkTile on Zen 1. The others follow from the counts of ports and instructions.
var oneMultiplier = amd64Kernels(simd.AVX2+"-split", 1.6, 30, splitTiles, Quads, Pairs, Words)

var byISA = map[string]*Kernels{
	simd.AVX2: amd64Kernels(simd.AVX2, 2.3, 40, plainTiles, Quads, Pairs, Words),
	// These are AVX2's routines, which compete with float32 vectors twice as wide.
	simd.AVX512:     amd64Kernels(simd.AVX512, 1.2, 60, plainTiles, Quads, Pairs, Words),
	simd.AVX2VNNI:   amd64Kernels(simd.AVX2VNNI, 3, 40, plainTiles, Bytes),
	simd.AVX512BW:   amd64Kernels(simd.AVX512BW, 1.55, 60, wideTiles, Quads, Pairs, Words),
	simd.AVX512VNNI: amd64Kernels(simd.AVX512VNNI, 3, 60, wideTiles, Bytes),
}

// hasOneMultiplier is true of Zen 1 and 2, and of Hygon's form of Zen 1.
var hasOneMultiplier = (cpuid.CPU.IsVendor(cpuid.AMD) || cpuid.CPU.IsVendor(cpuid.Hygon)) && cpuid.CPU.Family <= 0x18

func vectorKernels(isa string) *Kernels {
	if isa == simd.AVX2 && hasOneMultiplier {
		return oneMultiplier
	}
	return byISA[isa]
}

// variants lists the assembly that this CPU can run.
func variants() (list []*Kernels) {
	for _, isa := range []string{simd.AVX2, simd.AVX2VNNI, simd.AVX512BW, simd.AVX512VNNI} {
		if _, err := simd.Lookup(isa); err == nil {
			list = append(list, byISA[isa])
		}
	}
	if len(list) > 0 {
		list = append(list, oneMultiplier)
	}
	return list
}
