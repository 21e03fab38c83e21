//go:build !noasm

package matrix

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/kfrt/kfrt/internal/simd"
)

const (
	avx2 instructionSet = iota + 1
	avx512
)

var vectorKernels = map[string]Kernels{
	simd.AVX512: {isa: avx512, Lanes: 16, StripPixels: stripPixelsAVX512, FlopsPerNanosecond: 120, tileHeights: tileHeightsAVX512},
	simd.AVX2:   {isa: avx2, Lanes: 8, StripPixels: stripPixelsAVX2, FlopsPerNanosecond: 80, tileHeights: tileHeightsAVX2},
}

func vectorTile(isa instructionSet, variant int, args *Tile) {
	if isa == avx512 {
		tileAVX512(variant, args)
	} else {
		tileAVX2(variant, args)
	}
}

func vectorDepthwise(isa instructionSet, variant int, args *Strip) {
	if isa == avx512 {
		depthwiseAVX512(variant, args)
	} else {
		depthwiseAVX2(variant, args)
	}
}

func vectorWinogradInput(isa instructionSet, variant int, args *InputPatch) {
	if isa == avx512 {
		winogradInputAVX512(variant, args)
	} else {
		winogradInputAVX2(variant, args)
	}
}

func vectorWinogradOutput(isa instructionSet, variant int, args *OutputPatch) {
	if isa == avx512 {
		winogradOutputAVX512(variant, args)
	} else {
		winogradOutputAVX2(variant, args)
	}
}

func vectorPeak(isa instructionSet, variant int, args *spin) {
	if isa == avx512 {
		peakAVX512(variant, args)
	} else {
		peakAVX2(variant, args)
	}
}

// narrowISA is the instruction set of the tiles of 16-bit weights.
func (k *Kernels) narrowISA() instructionSet { return min(k.isa, avx2) }

const pairedISA = avx2

// hasSpareAdders is set from Zen 3 on. Intel's adders share ports with its multipliers, and earlier Zens' share register ports.
var hasSpareAdders = cpuid.CPU.IsVendor(cpuid.AMD) && cpuid.CPU.Family >= 0x19

func vectorBalance(args *balancing)                 { balanceAVX2(args) }
func vectorPairedTile(height int, args *pairedPass) { pairedTileAVX2(height, args) }
