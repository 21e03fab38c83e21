package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
)

// SqueezeExcite makes one op of each squeeze-and-excitation block. It expects the two dense layers to be fused already.
var SqueezeExcite = atEach(func(r *rewrite.Rewriter, n *graph.Node) {
	if r.CanRun(fused.OpSqueezeExcite) && !fuseSqueezeExcite(r, n, n.Input(0), n.Input(1)) {
		fuseSqueezeExcite(r, n, n.Input(1), n.Input(0))
	}
}, "Mul")

func fuseSqueezeExcite(r *rewrite.Rewriter, n *graph.Node, x, gate graph.Output) bool {
	image := r.Of(x)
	perImage := opmeta.Fact{Ranked: true, Dims: []opmeta.Dim{image.Dim(0), opmeta.Known(1), opmeta.Known(1), image.Dim(3)}}
	if image.Rank() != 4 || !r.Of(gate).SameShape(perImage) {
		return false
	}
	expand := beforeViews(r, gate).Node
	reduce := beforeViews(r, expand.Input(0)).Node
	mean := beforeViews(r, reduce.Input(0)).Node
	gateActivation, isExpandDense := denseLayerOf(r, expand)
	reduceActivation, isReduceDense := denseLayerOf(r, reduce)
	if !isExpandDense || !isReduceDense || !mean.Is("Mean") || mean.Input(0) != x {
		return false
	}
	axes, _ := r.Of(mean.Input(1)).Ints()
	reduced, _ := opmeta.Axes(axes, 4)
	if !slices.Equal(reduced, []bool{false, true, true, false}) || gateActivation.IsIdentity() || gateActivation.Kind == simd.LeakyRelu || !pattern.Encloses(n, x) {
		return false
	}
	attrs := fused.Attrs(fused.SqueezeExcite{Reduce: reduceActivation, Gate: gateActivation})
	rewrite.Replace(n, fused.OpSqueezeExcite, attrs, x,
		reduce.Input(fused.WeightsInput), reduce.Input(fused.BiasInput), expand.Input(fused.WeightsInput), expand.Input(fused.BiasInput))
	return true
}

// beforeViews looks through the reshapes of a value that keep its last size.
func beforeViews(r *rewrite.Rewriter, value graph.Output) graph.Output {
	for rewrite.IsPrivate(value) {
		source, ok := r.ViewSource(value)
		if !ok || r.Of(source).Dim(-1) != r.Of(value).Dim(-1) {
			break
		}
		value = source
	}
	return value
}

// denseLayerOf returns the activation of n, if n multiplies each row of its input by one matrix, and adds only a bias.
func denseLayerOf(r *rewrite.Rewriter, n *graph.Node) (fused.Activation, bool) {
	weights := n.Input(fused.WeightsInput).Constant()
	scale := n.Input(fused.ScaleInput).Constant()
	if weights == nil || scale == nil || scale.Len() > 0 {
		return fused.Activation{}, false
	}
	x := r.Of(n.Input(fused.DataInput))
	if product, ok := plainProductOf(n); ok {
		return product.Activation, x.Dim(-1).Is(weights.Dim(0))
	}
	conv, ok := pointwiseOf(n)
	return conv.Activation, ok && !conv.HasResidual && x.Rank() == 4 && x.Dim(1).Is(1) && x.Dim(2).Is(1) && x.Dim(3).Is(weights.Dim(2))
}
