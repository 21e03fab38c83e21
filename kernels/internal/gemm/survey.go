package gemm

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/internal/matrix"
)

// maxImbalance is how many times larger or smaller than the typical column a paired one may be. Its error grows by as much.
const maxImbalance = 8

// pairing is what paired products need to know of packed weights.
type pairing struct {
	matrix.Counterweight
	// deficit has a value for each column.
	deficit []float32
	// isPaired has a value for each panel.
	isPaired []bool
}

// survey returns nil unless the weights are dense, and many panels have columns of like size. The first product with enough
// rows asks for it, so a model that only multiplies vectors pays nothing.
func (w *Weights) survey() *pairing {
	const cols = matrix.PairedCols
	vector := w.Kernels.Vector
	p := &pairing{deficit: make([]float32, w.Panels*cols), isPaired: make([]bool, w.Panels)}
	scratch := make([]float32, w.Depth*cols)
	squares := make([]float32, w.Panels*cols)
	for panel := range w.Panels {
		if values := w.widePanel(panel); values != nil {
			vector.Mul.Vectors(scratch, values, values)
			vector.ReduceSum.Columns(squares[panel*cols:][:cols], scratch, w.Depth, cols)
			w.sumDeficit(p.deficit[panel*cols:][:cols], values, scratch)
		}
	}
	p.Squares = slices.Sorted(slices.Values(squares))[len(squares)/2]
	if !matrix.IsBalanceable(p.Squares) {
		return nil
	}

	isUnlike := func(s float32) bool {
		return !(s < p.Squares*maxImbalance*maxImbalance && s*maxImbalance*maxImbalance > p.Squares)
	}
	p.Reach = slices.Repeat([]float32{1}, w.Depth)
	paired := 0
	for panel := range w.Panels {
		_, width := w.Span(panel)
		if own := squares[panel*cols:][:width]; !slices.ContainsFunc(own, isUnlike) {
			w.limitReach(p.Reach, w.widePanel(panel), own, scratch)
			p.isPaired[panel] = true
			paired += width
		}
	}
	if !repaysPairing(w.Depth, paired) || vector.ReduceSum.All(p.Reach) < float32(w.Depth)/4 {
		return nil
	}
	return p
}

// widePanel returns a panel's memory, or nil if it is too narrow for the paired tiles.
func (w *Weights) widePanel(panel int) []float32 {
	first, cols := w.Span(panel)
	values, stride := w.From(first, cols, 0)
	if stride != matrix.PairedCols {
		return nil
	}
	return values[:w.Depth*stride]
}

// sumDeficit sets dst to the negative of the surplus of a panel's columns.
func (w *Weights) sumDeficit(dst, panel, scratch []float32) {
	const cols = matrix.PairedCols
	vector := w.Kernels.Vector
	octets := w.Depth / matrix.Octet
	withNextRow := scratch[:octets*matrix.Octet*cols]
	vector.Mul.Vectors(withNextRow[:len(withNextRow)-cols], panel[:len(withNextRow)-cols], panel[cols:len(withNextRow)])
	var sums [matrix.Octet * cols]float32
	vector.ReduceSum.Columns(sums[:], withNextRow, octets, len(sums))
	vector.Sub.Vectors(dst, sums[len(sums)/2:][:cols], sums[:cols])
}

// limitReach lowers each row's reach to twice its mean size in a panel, where each column's root mean square counts as 1.
func (w *Weights) limitReach(reach, panel, squares, scratch []float32) {
	vector := w.Kernels.Vector
	var factors [matrix.PairedCols]float32
	for col, sum := range squares {
		factors[col] = 2 / float32(len(squares)) * float32(math.Sqrt(float64(w.Depth)/float64(sum)))
	}
	vector.Abs(scratch, panel)
	means := make([]float32, w.Depth)
	vector.DotRows(means, scratch, factors[:], len(factors))
	vector.Min.Vectors(reach, reach, means)
}
