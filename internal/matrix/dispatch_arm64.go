//go:build !noasm

package matrix

import "github.com/kfrt/kfrt/internal/simd"

const neon instructionSet = 1

var vectorKernels = map[string]Kernels{
	simd.NEON: {isa: neon, Lanes: 4, StripPixels: stripPixelsNEON, FlopsPerNanosecond: 50, tileHeights: tileHeightsNEON},
}

func vectorTile(_ instructionSet, variant int, args *Tile) {
	tileNEON(variant, args)
}

func vectorDepthwise(_ instructionSet, variant int, args *Strip) {
	depthwiseNEON(variant, args)
}

func vectorWinogradInput(_ instructionSet, variant int, args *InputPatch) {
	winogradInputNEON(variant, args)
}

func vectorWinogradOutput(_ instructionSet, variant int, args *OutputPatch) {
	winogradOutputNEON(variant, args)
}

func vectorPeak(_ instructionSet, variant int, args *spin) {
	peakNEON(variant, args)
}

func (k *Kernels) narrowISA() instructionSet { return k.isa }
