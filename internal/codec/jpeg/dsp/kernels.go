// Package dsp holds the inner loops of JPEG decoding: inverse DCTs, upsampling and colour conversion.
//
// JPEG does not specify them to the bit. These round, wrap and saturate where libjpeg-turbo's x86 vector code
// does, since that is what TensorFlow runs, and they give the same bytes on every instruction set.
//
// Each method checks its bounds, hands whole steps to the assembly, and finishes the row with the Go twin,
// which is the specification. A row has at most 65,535 samples, so no call is long.
package dsp

import "github.com/kfrt/kfrt/internal/simd"

// Kernels is one instruction set's routines. The zero value runs the Go twins.
type Kernels struct {
	// stepSamples is how many samples of a row the assembly takes at a time.
	stepSamples int

	fast, accurate func(dst *byte, stride int, blocks, factors *Block, steps int)
	double         func(dst, near, far *byte, reach int, biases *[4]int16, steps int)
	rgb            func(dst, luma, blue, red *byte, shuffles *[4][16]byte, steps int)
}

var scalarKernels Kernels

// For returns the kernels that go with a table of package simd. AVX-512 gets those of AVX2.
func For(table *simd.Table) *Kernels {
	if table.Name == simd.Scalar {
		return &scalarKernels
	}
	return &vectorKernels
}

// split returns how many steps of assembly fit in a row, and the samples that they cover.
func (k *Kernels) split(samples int) (steps, covered int) {
	if k.stepSamples == 0 {
		return 0, 0
	}
	steps = samples / k.stepSamples
	return steps, steps * k.stepSamples
}

const midGrey = 128

func saturate(level int32) byte { return byte(min(max(level, 0), 255)) }
