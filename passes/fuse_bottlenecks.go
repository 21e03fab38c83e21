package passes

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
)

// fuseBottlenecks joins a pointwise convolution to the depthwise one that reads it. The wide image
// between the two, the largest tensor of a MobileNet block, is then made and used in cache-sized bands.
var fuseBottlenecks = atEach(fuseBottleneck, opDepthwise)

func fuseBottleneck(r *rewriter, n *graph.Node) {
	expand := n.Input(0).Node
	if !isPointwise(expand) || !isPrivate(n.Input(0)) || expand.NumInputs() > residualInput || !r.canRun(opBottleneck) {
		return
	}
	weights := slices.Concat(n.Inputs()[weightsInput:], expand.Inputs()[weightsInput:])
	if slices.ContainsFunc(weights, isNoPlainConstant) {
		return
	}
	first, second := expand.Input(weightsInput).Constant(), n.Input(weightsInput).Constant()
	w, _ := windowOf(expand)
	if slices.Max(w.strides) > 1 || !r.Of(expand.Input(0)).Dim(3).Is(first.Dim(2)) ||
		second.Rank() != 4 || second.Dim(2) != first.Dim(3) || second.Dim(3) != 1 {
		return
	}
	attrs, function := maps.Clone(n.Attrs()), appliedActivation(expand)
	attrs.Set("expand_activation", function.name)
	attrs.Set("expand_alpha", function.alpha)
	r.replace(n, opBottleneck, attrs, append([]graph.Output{expand.Input(0)}, weights...)...)
}
