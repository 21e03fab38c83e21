package fuse

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// maxWindowSize bounds the sizes that passes compute with.
const maxWindowSize = 1 << 14

// windowOf returns the geometry of a channels-last convolution or pooling. It reports false for one that is
// malformed, which is for the kernel to explain.
func windowOf(n *graph.Node) (window.Spec, bool) {
	spec, err := window.ReadSpec(n.Attrs(), 2)
	return spec, err == nil && !spec.ChannelsFirst
}

// withWindow returns the attributes of n with another geometry.
func withWindow(n *graph.Node, spec window.Spec) opmeta.Attrs {
	attrs := withoutHints(n)
	spec.SetAttrs(attrs)
	return attrs
}

// pointwiseOf describes n, if it is a fused convolution that reads one pixel for each that it writes.
func pointwiseOf(n *graph.Node) (fused.Conv, bool) {
	conv, ok := read[fused.Conv](n, fused.OpConv)
	filter := n.Input(fused.WeightsInput).Constant()
	if !ok || filter == nil || filter.Rank() != 4 || filter.Dim(0) != 1 || filter.Dim(1) != 1 {
		return conv, false
	}
	return conv, conv.Window.Padding == opmeta.PaddingSame || conv.Window.IsUnpadded()
}

// replaceConv makes n a fused convolution, which is told what it will read so that it can choose its algorithm.
func replaceConv(r *rewrite.Rewriter, n *graph.Node, conv fused.Conv, inputs ...graph.Output) {
	conv.InputShape = r.Of(inputs[fused.DataInput]).Partial()
	rewrite.Replace(n, fused.OpConv, fused.Attrs(conv), inputs...)
}

// image is the input of a window op, or the sequence that a 1-D one has given a height of 1.
type image struct {
	value graph.Output
	// expand is the ExpandDims after value, if there is one.
	expand *graph.Node
}

func imageOf(r *rewrite.Rewriter, n *graph.Node) image {
	input := n.Input(0)
	if input.Is("ExpandDims") {
		if axis, _ := r.Of(input.Node.Input(1)).Int(); axis == 1 || axis == -3 {
			return image{input.Node.Input(0), input.Node}
		}
	}
	return image{value: input}
}

// firstAxis returns the dimension of the window that the first spatial dimension of the image becomes.
func (im image) firstAxis() int {
	if im.expand != nil {
		return window.Width
	}
	return window.Height
}

// lifted returns, as the input of a window op, another value of the image's rank.
func lifted(r *rewrite.Rewriter, im image, user *graph.Node, value graph.Output) graph.Output {
	if im.expand == nil {
		return value
	}
	return r.Add(user, "image", "ExpandDims", nil, value, r.Constant(user, "axis", tensor.Scalar[int32](1)))
}
