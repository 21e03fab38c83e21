// Package matrix holds the register-sized kernels of float32 matrix products and convolutions: product
// tiles, depthwise strips and Winograd's transforms. It knows slices, not tensors or threads.
//
// Each kernel takes a struct of arguments, in which strides count floats. Its method checks the bounds, and
// panics rather than touch memory outside a slice. The Go twin of a kernel is its specification; the
// assembly also flushes denormals to zero. Callers keep each call short, since assembly is not preempted.
package matrix

import (
	"math/bits"

	"github.com/kfrt/kfrt/internal/pages"
	"github.com/kfrt/kfrt/internal/simd"
)

// instructionSet tells an architecture's assembly versions apart.
type instructionSet int

// scalar stands for the Go twins.
const scalar instructionSet = 0

// Kernels is one instruction set's kernels, with their sizes.
type Kernels struct {
	// Vector is the elementwise routines of the same instruction set.
	Vector *simd.Table
	// Lanes is the count of floats in a vector, a power of two.
	Lanes int
	// StripPixels is the most outputs in a [Strip].
	StripPixels int
	// FlopsPerNanosecond is a typical core's speed, for estimating costs.
	FlopsPerNanosecond float64

	// Memory is where packed weights go. It is nil for Go's heap. Whatever is packed holds its kernels, and so this.
	Memory *pages.Lease

	// Pairs lets packed weights take part in paired products.
	Pairs bool

	isa instructionSet
	// tileHeights gives the most rows of a tile that is 1, 2, ... vectors wide.
	tileHeights []int
}

// For returns the kernels that go with a table of package simd.
func For(table *simd.Table) *Kernels {
	k, ok := vectorKernels[table.Name]
	if !ok {
		k = Kernels{Lanes: 4, StripPixels: 8, FlopsPerNanosecond: 4, tileHeights: []int{4, 4, 4, 4}}
	}
	k.Vector = table
	return &k
}

// Packing returns the same kernels, for weights that will last and are packed into heap.
func (k *Kernels) Packing(heap *pages.Heap) *Kernels {
	packing := *k
	packing.Memory = heap.NewLease()
	return &packing
}

// CanPair reports whether there are kernels for paired products.
func (k *Kernels) CanPair() bool { return k.isa == scalar || k.isa == pairedISA }

// GainsByPairing reports whether paired products are the faster ones.
func (k *Kernels) GainsByPairing() bool { return hasSpareAdders && k.isa == pairedISA }

// Vectors returns how many vectors hold n floats. Every call of a kernel asks, so it does not divide.
func (k *Kernels) Vectors(n int) int { return (n + k.Lanes - 1) >> bits.TrailingZeros(uint(k.Lanes)) }

// Padded rounds a count of floats up to whole vectors.
func (k *Kernels) Padded(n int) int { return (n + k.Lanes - 1) &^ (k.Lanes - 1) }

// Clamp is an activation that kernels apply before they store. It passes NaN on.
type Clamp int

// The clamps. The assembly knows their values.
const (
	NoClamp Clamp = iota
	Relu
	Relu6
)

func (c Clamp) apply(x float32) float32 {
	switch {
	case c >= Relu && x < 0:
		return 0
	case c == Relu6 && x > 6:
		return 6
	default:
		return x
	}
}

// require panics unless a kernel's arguments are valid.
func require(ok bool) {
	if !ok {
		panic("matrix: a kernel's arguments are out of range")
	}
}
