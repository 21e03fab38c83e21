package rewrite

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// ViewSource returns the input of a node that is known to succeed in giving it another shape.
func (r *Rewriter) ViewSource(view graph.Output) (graph.Output, bool) {
	if !view.Node.Has(opmeta.View) {
		return graph.Output{}, false
	}
	source := view.Node.Input(0)
	length := r.Len(r.Of(source))
	return source, length != opmeta.Unknown && length == r.Len(r.Of(view)) && !source.IsRef() && len(view.Node.ControlInputs()) == 0
}

// ConstantShape returns the second input of a Reshape to this shape, if at most one size is open.
func ConstantShape(fact opmeta.Fact) (*tensor.Tensor, bool) {
	dims, open := fact.Partial().Dims, 0
	for _, size := range dims {
		if size < 0 {
			open++
		} else if size == 0 || size > math.MaxInt32 {
			return nil, false
		}
	}
	return Int32Vector(dims...), fact.Ranked && open <= 1
}

// Permutation returns the order of a Transpose, if it is known to be a valid one.
func (r *Rewriter) Permutation(transposed graph.Output) ([]int, bool) {
	if !transposed.Is("Transpose") {
		return nil, false
	}
	order, ok := r.Of(transposed.Node.Input(1)).Ints()
	for i, axis := range slices.Sorted(slices.Values(order)) {
		ok = ok && axis == i
	}
	return order, ok && r.Of(transposed.Node.Input(1)).Rank() == 1 && r.Of(transposed.Node.Input(0)).Rank() == len(order)
}
