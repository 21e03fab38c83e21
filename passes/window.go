package passes

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// maxWindowSize bounds the strides, dilations and paddings that passes compute with.
const maxWindowSize = 1 << 14

// window is the geometry of a channels-last convolution or pooling. Each slice covers all four dimensions.
type window struct {
	strides, dilations []int
	// paddings holds the zeros before and after each dimension. It is nil for SAME.
	paddings []int
}

// windowOf reports false for a geometry that is malformed, which is for the kernel to explain.
func windowOf(n *graph.Node) (window, bool) {
	w := window{dilations: []int{1, 1, 1, 1}}
	ok := isChannelsLast(n) && n.Attrs().Get("strides", &w.strides) == nil &&
		(n.Attr("dilations") == nil || n.Attrs().Get("dilations", &w.dilations) == nil)
	for _, steps := range [][]int{w.strides, w.dilations} {
		ok = ok && len(steps) == 4 && steps[0] == 1 && steps[3] == 1 && slices.Min(steps) >= 1 && slices.Max(steps) <= maxWindowSize
	}
	switch string(n.Attr("padding").GetS()) {
	case "VALID":
		w.paddings = make([]int, 8)
	case "EXPLICIT":
		ok = ok && n.Attrs().Get("explicit_paddings", &w.paddings) == nil && isSpatialPadding(w.paddings)
	}
	return w, ok
}

func isSpatialPadding(paddings []int) bool {
	return len(paddings) == 8 && slices.Min(paddings) >= 0 && slices.Max(paddings) <= maxWindowSize &&
		paddings[0]+paddings[1]+paddings[6]+paddings[7] == 0
}

func (w window) isUnpadded() bool { return w.paddings != nil && slices.Max(w.paddings) == 0 }

// attrsFor returns the attributes of n with this geometry.
func (w window) attrsFor(n *graph.Node) opmeta.Attrs {
	attrs := maps.Clone(n.Attrs())
	delete(attrs, "_output_shapes")
	attrs.Set("strides", w.strides)
	if n.Attr("dilations") != nil {
		attrs.Set("dilations", w.dilations)
	}
	if w.isUnpadded() {
		attrs.Set("padding", opmeta.PaddingValid)
		attrs.Set("explicit_paddings", []int{})
	} else if w.paddings != nil {
		attrs.Set("padding", opmeta.PaddingExplicit)
		attrs.Set("explicit_paddings", w.paddings)
	}
	return attrs
}

// isPointwise reports whether n is a fused convolution that reads one pixel for each that it writes.
func isPointwise(n *graph.Node) bool {
	weights := n.Input(weightsInput).Constant()
	if !n.Is(opConv) || weights == nil || weights.Rank() != 4 || weights.Dim(0) != 1 || weights.Dim(1) != 1 {
		return false
	}
	w, ok := windowOf(n)
	return ok && (w.paddings == nil || w.isUnpadded())
}

// image is the input of a window op, or the sequence that a 1-D one has given a height of 1.
type image struct {
	value graph.Output
	// expand is the ExpandDims after value, if there is one.
	expand *graph.Node
}

func (r *rewriter) imageOf(n *graph.Node) image {
	input := n.Input(0)
	if input.Is("ExpandDims") {
		if axis, _ := r.Of(input.Node.Input(1)).Int(); axis == 1 || axis == -3 {
			return image{input.Node.Input(0), input.Node}
		}
	}
	return image{value: input}
}

// firstAxis returns the axis of the window op that the first spatial dimension of the image becomes.
func (im image) firstAxis() int {
	if im.expand != nil {
		return 2
	}
	return 1
}

// lifted returns, as the input of a window op, another value of the image's rank.
func (r *rewriter) lifted(im image, user *graph.Node, value graph.Output) graph.Output {
	if im.expand == nil {
		return value
	}
	return r.add(user, "image", "ExpandDims", nil, value, r.constant(user, "axis", tensor.Scalar[int32](1)))
}
