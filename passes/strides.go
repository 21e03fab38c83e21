package passes

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
)

// hoistStrides spares a convolution the pixels that nothing reads. If all its users are pointwise
// convolutions with one stride, it takes that stride from them. Users come first, so the stride
// climbs through a chain of pointwise convolutions.
var hoistStrides = atEachBackward(hoistStride, opConv)

func hoistStride(r *rewriter, n *graph.Node) {
	w, ok := windowOf(n)
	weights, strides := n.Input(weightsInput).Constant(), commonStrides(n)
	if !ok || strides == nil || slices.Max(w.strides) > 1 || weights == nil || weights.Rank() != 4 {
		return
	}
	if w.paddings == nil {
		// SAME pads differently with another stride.
		w.paddings = make([]int, 8)
		for axis := 1; axis <= 2; axis++ {
			total := (min(weights.Dim(axis-1), maxWindowSize) - 1) * w.dilations[axis]
			w.paddings[2*axis], w.paddings[2*axis+1] = total/2, total-total/2
		}
	}
	if !isSpatialPadding(w.paddings) || max(weights.Dim(0), weights.Dim(1)) > maxWindowSize {
		return
	}
	inputs := slices.Clone(n.Inputs())
	if len(inputs) > residualInput {
		if !r.residualHasOwnShape(n) || !r.canRun("MaxPool") {
			return
		}
		attrs := attrsOf("ksize", []int{1, 1, 1, 1}, "strides", strides, "padding", "VALID")
		inputs[residualInput] = r.add(n, "subsampled", "MaxPool", attrs, inputs[residualInput])
	}
	w.strides = strides
	r.replace(n, opConv, w.attrsFor(n), inputs...)
	r.Visit(n)
	for _, use := range n.Uses() {
		use.Node.SetAttr("strides", []int{1, 1, 1, 1})
		r.hintInputShape(use.Node)
	}
}

// commonStrides returns the strides with which every user of n skips pixels, or nil.
func commonStrides(n *graph.Node) []int {
	var strides []int
	for _, use := range n.Uses() {
		if use.Input != 0 || !isPointwise(use.Node) {
			return nil
		}
		w, _ := windowOf(use.Node)
		if slices.Max(w.strides) == 1 || strides != nil && !slices.Equal(strides, w.strides) {
			return nil
		}
		strides = w.strides
	}
	return strides
}

// residualHasOwnShape reports whether a fused convolution is known to broadcast neither its residual nor its product.
func (r *rewriter) residualHasOwnShape(n *graph.Node) bool {
	product := r.f.Add(n.Name(), opConv, n.Attrs(), n.Inputs()[:residualInput]...)
	defer r.f.Remove(product)
	return r.Of(product.Output(0)).SameShape(r.Of(n.Input(residualInput)))
}
