// Package qmatrix holds the register-sized kernels of 8-bit products and convolutions, and the layout of their
// weights. It knows slices, not tensors or threads.
//
// A level is an integer that stands for (level - zero point) * scale. Activations are unsigned bytes, and weights
// signed ones. Sums are exact on every instruction set: they wrap at 32 bits, and never saturate.
//
// A kernel's method checks the bounds, and panics rather than touch memory outside a slice. The Go twin of a kernel is
// its specification. Callers keep each call short, since assembly is not preempted.
package qmatrix

import "github.com/kfrt/kfrt/internal/simd"

// Form is a way of multiplying. Packing picks the fastest that is exact for the weights.
type Form int

// The forms.
const (
	// Bytes adds each product to a 32-bit sum.
	Bytes Form = iota
	// Quads first adds four products in 16 bits. That is exact if the positive weights among them add up to at most
	// 128, and likewise the negative ones.
	Quads
	// Pairs is the same for two products.
	Pairs
	// Words widens both factors to 16 bits. Its activations are stored widened.
	Words
)

// Kernels is one instruction set's kernels. They never change.
type Kernels struct {
	// Name tells the kernels apart.
	Name string
	// Speedup is how many times as fast as float32's the tiles are at their peak, on weights from [Kernels.Round].
	Speedup float64
	// MacsPerNanosecond is a typical core's speed, for estimating costs.
	MacsPerNanosecond float64
	// forms lists the forms, fastest first. The last suits all weights.
	forms []Form
	// wordGroup is how many depths of a column are neighbours in weights of the form Words.
	wordGroup int
	// lanes counts the 32-bit lanes of a vector.
	lanes    int
	isVector bool
	// tiles is the first variant of its kind of tiles.
	tiles int
}

var scalarKernels = &Kernels{Name: simd.Scalar, Speedup: 0.5, MacsPerNanosecond: 1.5, forms: []Form{Bytes}, lanes: 4}

// For returns the kernels that go with the name of a table of package simd.
func For(isa string) *Kernels {
	if k := vectorKernels(isa); k != nil {
		return k
	}
	return scalarKernels
}

// Available returns all the kernels that this CPU can run, with the Go twins last.
func Available() []*Kernels { return append(variants(), scalarKernels) }

// require panics unless a kernel's arguments are valid.
func require(ok bool) {
	if !ok {
		panic("qmatrix: a kernel's arguments are out of range")
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
