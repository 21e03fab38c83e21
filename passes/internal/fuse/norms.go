package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
)

// LayerNorms makes one op of each layer normalisation.
var LayerNorms = atEach(fuseLayerNorm, "AddV2", "Add", "Mul", "RealDiv", "Div", "Reshape")

// Softmaxes makes one op of each softmax that is spelled out.
var Softmaxes = atEach(fuseSoftmax, "RealDiv", "Div")

// alongLastAxis fits a reduction of x over its last axis, which it keeps.
func alongLastAxis(r *rewrite.Rewriter, op string, x pattern.Pattern) pattern.Pattern {
	return pattern.Op(op, x).Where(func(value graph.Output) bool {
		n := value.Node
		axis, ok := r.Of(n.Input(1)).Int()
		return ok && n.Attr("keep_dims").GetB() && (axis == -1 || axis >= 0 && axis == r.Of(n.Input(0)).Rank()-1)
	})
}

func fuseSoftmax(r *rewrite.Rewriter, n *graph.Node) {
	var x, exponential graph.Output
	shifted := pattern.Op("Sub", pattern.Capture(&x), alongLastAxis(r, "Max", pattern.Capture(&x)))
	softmax := pattern.Div(pattern.Op("Exp", shifted).As(&exponential), alongLastAxis(r, "Sum", pattern.Capture(&exponential)))
	if softmax.Matches(n.Output(0)) && rewrite.IsFloat32(x) && pattern.Encloses(n, x) && r.CanRun("Softmax") {
		rewrite.Replace(n, "Softmax", nil, x)
	}
}

// layerNorm holds the parts of a layer normalisation. gamma and beta may be absent.
type layerNorm struct {
	x, gamma, beta graph.Output
	epsilon        float64
	isRMS          bool
}

// fuseLayerNorm takes in a scale and a shift only where they are part of the formula. Those that
// follow it are an epilogue.
func fuseLayerNorm(r *rewrite.Rewriter, n *graph.Node) {
	if !rewrite.IsFloat32(n.Output(0)) || !r.CanRun(fused.OpLayerNorm) {
		return
	}
	norm, ok := matchBatchNormOfRows(r, n)
	if !ok && !n.Is("Reshape") {
		norm, ok = matchMoments(r, n)
	}
	if !ok && !n.Is("Reshape") {
		norm, ok = matchMeanSquare(r, n)
	}
	channels, known := channelsOf(r, norm.x)
	if !ok || !known || !pattern.Encloses(n, norm.x) {
		return
	}
	gamma := slices.Repeat([]float64{1}, channels.Len())
	beta := make([]float64, channels.Len())
	if norm.gamma.Node != nil {
		gamma = perChannel(norm.gamma, channels, r.Of(norm.x).Rank())
	}
	if norm.beta.Node != nil {
		beta = perChannel(norm.beta, channels, r.Of(norm.x).Rank())
	}
	if gamma == nil || beta == nil {
		return
	}
	attrs := fused.Attrs(fused.LayerNorm{Epsilon: float32(norm.epsilon), IsRMS: norm.isRMS})
	inputs := []graph.Output{norm.x, vector(r, n, "gamma", gamma), vector(r, n, "beta", beta)}
	if n.Is("Reshape") && !r.Of(norm.x).SameShape(r.Of(n.Output(0))) { // It has been joined to a neighbouring reshape.
		rewrite.Replace(n, "Reshape", n.Attrs(), r.Add(n, "normalised", fused.OpLayerNorm, attrs, inputs...), n.Input(1))
	} else {
		rewrite.Replace(n, fused.OpLayerNorm, attrs, inputs...)
	}
}

// matchMoments recognises the forms built on a mean and a variance.
func matchMoments(r *rewrite.Rewriter, n *graph.Node) (layerNorm, bool) {
	var norm layerNorm
	var meanValue, gainValue graph.Output
	x := pattern.Capture(&norm.x)
	gamma := pattern.Capture(&norm.gamma).Where(rewrite.IsConstant)
	beta := pattern.Capture(&norm.beta).Where(rewrite.IsConstant)

	mean := alongLastAxis(r, "Mean", x).As(&meanValue)
	centered := pattern.Op("Sub", x, mean)
	squared := pattern.AnyOf(pattern.Commuted("SquaredDifference", x, mean), pattern.Op("Square", centered),
		pattern.Op("Mul", centered, centered), pattern.Op("Pow", centered, pattern.Number(2)))
	variance := pattern.Add(alongLastAxis(r, "Mean", squared), pattern.Scalar(&norm.epsilon))
	inverse := pattern.Op("Rsqrt", variance)
	// tf.nn.batch_normalization computes x*gain + (beta - mean*gain).
	gain := pattern.AnyOf(inverse, pattern.Mul(inverse, gamma)).As(&gainValue)
	negated := pattern.Mul(pattern.Op("Neg", mean), gain)
	offset := pattern.AnyOf(pattern.Op("Sub", beta, pattern.Mul(mean, gain)), pattern.Add(negated, beta), negated)

	numerator := pattern.AnyOf(centered, pattern.Mul(centered, gamma))
	ok := pattern.AnyOf(pattern.Add(pattern.Mul(x, gain), offset), pattern.Mul(centered, gain), pattern.Mul(numerator, inverse),
		pattern.Div(numerator, pattern.Op("Sqrt", variance))).Matches(n.Output(0))
	return norm, ok
}

// matchMeanSquare recognises an RMS norm.
func matchMeanSquare(r *rewrite.Rewriter, n *graph.Node) (layerNorm, bool) {
	norm := layerNorm{isRMS: true}
	x := pattern.Capture(&norm.x)
	squared := pattern.AnyOf(pattern.Op("Square", x), pattern.Op("Mul", x, x), pattern.Op("Pow", x, pattern.Number(2)))
	meanSquare := pattern.Add(alongLastAxis(r, "Mean", squared), pattern.Scalar(&norm.epsilon))
	root := pattern.Op("Sqrt", meanSquare)
	inverse := pattern.AnyOf(pattern.Op("Rsqrt", meanSquare), pattern.Op("Reciprocal", root), pattern.Div(pattern.Number(1), root),
		pattern.Op("Pow", meanSquare, pattern.Number(-0.5)))
	ok := pattern.AnyOf(pattern.Mul(x, inverse), pattern.Div(x, root)).Matches(n.Output(0))
	return norm, ok
}

// matchBatchNormOfRows recognises Keras 2's form: a batch norm in training mode, of a view in which
// each row is a channel.
func matchBatchNormOfRows(r *rewrite.Rewriter, n *graph.Node) (layerNorm, bool) {
	batchNorm := n.Input(0).Node
	if !n.Is("Reshape") || !batchNorm.Is(batchNormOps...) || n.Input(0).Index != 0 || !batchNorm.Input(0).Is("Reshape") {
		return layerNorm{}, false
	}
	x := batchNorm.Input(0).Node.Input(0)
	rows, whole := r.Of(batchNorm.Input(0)), r.Of(x)
	isFilled := func(input int, value float32) bool {
		fact := r.Of(batchNorm.Input(input))
		return rewrite.IsAll(batchNorm.Input(input), value) && fact.Rank() == 1 && fact.Dim(0) == rows.Dim(1)
	}
	ok := batchNorm.Attr("is_training").GetB() && string(batchNorm.Attr("data_format").GetS()) == "NCHW" &&
		rows.Rank() == 4 && rows.Dim(0).Is(1) && r.Product(rows.Dim(2), rows.Dim(3)) == whole.Dim(-1) && whole.Dim(-1) != opmeta.Unknown &&
		isFilled(1, 1) && isFilled(2, 0)
	return layerNorm{x: x, epsilon: float64(batchNorm.Attr("epsilon").GetF())}, ok
}
