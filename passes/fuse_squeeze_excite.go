package passes

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/shapes"
)

// fuseSqueezeExcites expects its two dense layers to be fused already.
var fuseSqueezeExcites = atEach(func(r *rewriter, n *graph.Node) {
	if r.canRun(opSqueezeExcite) && !r.fuseSqueezeExcite(n, n.Input(0), n.Input(1)) {
		r.fuseSqueezeExcite(n, n.Input(1), n.Input(0))
	}
}, "Mul")

func (r *rewriter) fuseSqueezeExcite(n *graph.Node, x, gate graph.Output) bool {
	image := r.Of(x)
	perImage := shapes.Fact{Ranked: true, Dims: []shapes.Dim{image.Dim(0), shapes.Known(1), shapes.Known(1), image.Dim(3)}}
	if image.Rank() != 4 || !r.Of(gate).SameShape(perImage) {
		return false
	}
	expand := r.beforeViews(gate).Node
	reduce := r.beforeViews(expand.Input(0)).Node
	mean := r.beforeViews(reduce.Input(0)).Node
	if !r.isDenseLayer(expand) || !r.isDenseLayer(reduce) || !mean.Is("Mean") || mean.Input(0) != x {
		return false
	}
	axes, _ := r.Of(mean.Input(1)).Ints()
	reduced, _ := shapes.Axes(axes, 4)
	function := appliedActivation(expand)
	if !slices.Equal(reduced, []bool{false, true, true, false}) || function.name == "" || function.name == "LeakyRelu" || !encloses(n, x) {
		return false
	}
	attrs := appliedActivation(reduce).attrs()
	attrs.Set("gate", function.name)
	r.replace(n, opSqueezeExcite, attrs, x,
		reduce.Input(weightsInput), reduce.Input(biasInput), expand.Input(weightsInput), expand.Input(biasInput))
	return true
}

// beforeViews looks through the reshapes of a value that keep its last size.
func (r *rewriter) beforeViews(value graph.Output) graph.Output {
	for isPrivate(value) {
		source, ok := r.viewSource(value)
		if !ok || r.Of(source).Dim(-1) != r.Of(value).Dim(-1) {
			break
		}
		value = source
	}
	return value
}

// isDenseLayer reports whether n multiplies each row of its input by one matrix, and adds only a bias.
func (r *rewriter) isDenseLayer(n *graph.Node) bool {
	if !n.Is(opConv, opMatMul) || n.NumInputs() > residualInput || n.Attr("transpose_b").GetB() || n.Attr("contract_dims").GetI() > 1 {
		return false
	}
	weights, x := n.Input(weightsInput).Constant(), r.Of(n.Input(0))
	if weights == nil || !isConstant(n.Input(scaleInput)) || len(floatsOf(n.Input(scaleInput))) > 0 {
		return false
	}
	if n.Is(opMatMul) {
		return weights.Rank() == 2 && x.Dim(-1).Is(weights.Dim(0))
	}
	return isPointwise(n) && x.Rank() == 4 && x.Dim(1).Is(1) && x.Dim(2).Is(1) && x.Dim(3).Is(weights.Dim(2))
}
