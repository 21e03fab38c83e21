package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// Bottlenecks joins a pointwise convolution to the depthwise one that reads it. The wide image
// between the two, the largest tensor of a MobileNet block, is then made and used in cache-sized bands.
var Bottlenecks = atEach(fuseBottleneck, fused.OpDepthwise)

func fuseBottleneck(r *rewrite.Rewriter, n *graph.Node) {
	first := n.Input(fused.DataInput).Node
	expand, ok := pointwiseOf(first)
	if !ok || expand.HasResidual || expand.Window.IsStrided() || !rewrite.IsPrivate(n.Input(fused.DataInput)) || !r.CanRun(fused.OpBottleneck) {
		return
	}
	depthwise, ok := read[fused.Conv](n, fused.OpDepthwise)
	weights := slices.Concat(n.Inputs()[fused.WeightsInput:], first.Inputs()[fused.WeightsInput:])
	if !ok || slices.ContainsFunc(weights, rewrite.IsNoPlainConstant) {
		return
	}
	x := first.Input(fused.DataInput)
	expandFilter := first.Input(fused.WeightsInput).Constant()
	filter := n.Input(fused.WeightsInput).Constant()
	if !r.Of(x).Dim(3).Is(expandFilter.Dim(2)) || filter.Rank() != 4 || filter.Dim(2) != expandFilter.Dim(3) || filter.Dim(3) != 1 {
		return
	}
	op := fused.Bottleneck{Window: depthwise.Window, Activation: depthwise.Activation, ExpandActivation: expand.Activation}
	rewrite.Replace(n, fused.OpBottleneck, fused.Attrs(op), append([]graph.Output{x}, weights...)...)
}
