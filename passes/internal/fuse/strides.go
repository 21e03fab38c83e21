package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// HoistStrides spares a convolution the pixels that nothing reads. If all its users are pointwise
// convolutions with one stride, it takes that stride from them. Users come first, so the stride
// climbs through a chain of pointwise convolutions.
var HoistStrides = atEachBackward(hoistStride, fused.OpConv)

func hoistStride(r *rewrite.Rewriter, n *graph.Node) {
	conv, ok := read[fused.Conv](n, fused.OpConv)
	filter := n.Input(fused.WeightsInput).Constant()
	strides := commonStrides(n)
	if !ok || strides == window.Dense || conv.Window.IsStrided() || filter == nil || filter.Rank() != 4 {
		return
	}
	// SAME pads differently with another stride.
	size := [3]int{1, filter.Dim(0), filter.Dim(1)}
	if !conv.Window.MakeExplicit(size) || !alwaysFits(r.Of(n.Input(fused.DataInput)), conv.Window, size) {
		return
	}
	inputs := slices.Clone(n.Inputs())
	if conv.HasResidual {
		if !residualHasOwnShape(r, n, conv) || !r.CanRun("StridedSlice") {
			return
		}
		const everyAxis = 1<<4 - 1
		unused := r.Constant(n, "bounds", rewrite.Int32Vector(0, 0, 0, 0))
		steps := r.Constant(n, "strides", rewrite.Int32Vector(conv.Window.AllAxes(strides)...))
		inputs[fused.ResidualInput] = r.Add(n, "subsampled", "StridedSlice", rewrite.AttrsOf("begin_mask", everyAxis, "end_mask", everyAxis),
			inputs[fused.ResidualInput], unused, unused, steps)
	}
	conv.Window.Strides = strides
	replaceConv(r, n, conv, inputs...)
	r.Visit(n)
	for _, use := range n.Uses() {
		user, _ := pointwiseOf(use.Node)
		user.Window.Strides = window.Dense
		replaceConv(r, use.Node, user, slices.Clone(use.Node.Inputs())...)
	}
}

// alwaysFits reports whether a window is known not to be too large for an image. With a stride, one that is a
// little too large gives no output where it was an error.
func alwaysFits(image opmeta.Fact, spec window.Spec, size [3]int) bool {
	smallest := tensor.Shape{1, 0, 0, 1}
	for _, axis := range []int{window.Height, window.Width} {
		if length, isKnown := image.Dim(axis).Value(); isKnown {
			smallest[axis] = length
		}
	}
	_, err := spec.Resolve(smallest, size)
	return err == nil
}

// commonStrides returns the strides with which every user of n skips pixels, or else [window.Dense].
func commonStrides(n *graph.Node) [3]int {
	strides := window.Dense
	for i, use := range n.Uses() {
		user, ok := pointwiseOf(use.Node)
		if !ok || use.Input != fused.DataInput || i > 0 && user.Window.Strides != strides {
			return window.Dense
		}
		strides = user.Window.Strides
	}
	return strides
}

// residualHasOwnShape reports whether a fused convolution is known to broadcast neither its residual nor its product.
func residualHasOwnShape(r *rewrite.Rewriter, n *graph.Node, conv fused.Conv) bool {
	conv.HasResidual = false
	product := r.Function.Add(n.Name(), fused.OpConv, fused.Attrs(conv), n.Inputs()[:fused.ResidualInput]...)
	defer r.Function.Remove(product)
	return r.Of(product.Output(0)).SameShape(r.Of(n.Input(fused.ResidualInput)))
}
