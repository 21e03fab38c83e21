package passes

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/shapes"
)

var (
	fuseLayerNorms = atEach(fuseLayerNorm, "AddV2", "Add", "Mul", "RealDiv", "Div", "Reshape")
	fuseSoftmaxes  = atEach(fuseSoftmax, "RealDiv", "Div")
)

// alongLastAxis fits a reduction of x over its last axis, which it keeps.
func (r *rewriter) alongLastAxis(op string, x pattern) pattern {
	return applied(op, x).where(func(value graph.Output) bool {
		n := value.Node
		axis, ok := r.Of(n.Input(1)).Int()
		return ok && n.Attr("keep_dims").GetB() && (axis == -1 || axis >= 0 && axis == r.Of(n.Input(0)).Rank()-1)
	})
}

func fuseSoftmax(r *rewriter, n *graph.Node) {
	var x, exponential graph.Output
	shifted := applied("Sub", capture(&x), r.alongLastAxis("Max", capture(&x)))
	softmax := over(applied("Exp", shifted).as(&exponential), r.alongLastAxis("Sum", capture(&exponential)))
	if softmax.matches(n.Output(0)) && isFloat32(x) && encloses(n, x) && r.canRun("Softmax") {
		r.replace(n, "Softmax", nil, x)
	}
}

// layerNorm holds the parts of a layer normalisation. gamma and beta may be absent.
type layerNorm struct {
	x, gamma, beta graph.Output
	epsilon        float64
}

// fuseLayerNorm takes in a scale and a shift only where they are part of the formula. Those that
// follow it are an epilogue.
func fuseLayerNorm(r *rewriter, n *graph.Node) {
	if !isFloat32(n.Output(0)) || !r.canRun(opLayerNorm) {
		return
	}
	norm, ok := r.matchBatchNormOfRows(n)
	if !ok && !n.Is("Reshape") {
		norm, ok = r.matchMoments(n)
	}
	channels, known := r.channelsOf(norm.x)
	if !ok || !known || !encloses(n, norm.x) {
		return
	}
	gamma, beta := slices.Repeat([]float64{1}, channels.Len()), make([]float64, channels.Len())
	if norm.gamma.Node != nil {
		gamma = perChannel(norm.gamma, channels, r.Of(norm.x).Rank())
	}
	if norm.beta.Node != nil {
		beta = perChannel(norm.beta, channels, r.Of(norm.x).Rank())
	}
	if gamma == nil || beta == nil {
		return
	}
	attrs, inputs := attrsOf("epsilon", norm.epsilon), []graph.Output{norm.x, r.vector(n, "gamma", gamma), r.vector(n, "beta", beta)}
	if n.Is("Reshape") && !r.Of(norm.x).SameShape(r.Of(n.Output(0))) { // It has been joined to a neighbouring reshape.
		r.replace(n, "Reshape", n.Attrs(), r.add(n, "normalised", opLayerNorm, attrs, inputs...), n.Input(1))
	} else {
		r.replace(n, opLayerNorm, attrs, inputs...)
	}
}

// matchMoments recognises the forms built on a mean and a variance.
func (r *rewriter) matchMoments(n *graph.Node) (layerNorm, bool) {
	var norm layerNorm
	var meanValue, gainValue graph.Output
	x := capture(&norm.x)
	gamma := capture(&norm.gamma).where(isConstant)
	beta := capture(&norm.beta).where(isConstant)

	mean := r.alongLastAxis("Mean", x).as(&meanValue)
	centered := applied("Sub", x, mean)
	squared := anyOf(commuted("SquaredDifference", x, mean), applied("Square", centered),
		applied("Mul", centered, centered), applied("Pow", centered, number(2)))
	variance := plus(r.alongLastAxis("Mean", squared), scalar(&norm.epsilon))
	inverse := applied("Rsqrt", variance)
	// tf.nn.batch_normalization computes x*gain + (beta - mean*gain).
	gain := anyOf(inverse, times(inverse, gamma)).as(&gainValue)
	negated := times(applied("Neg", mean), gain)
	offset := anyOf(applied("Sub", beta, times(mean, gain)), plus(negated, beta), negated)

	numerator := anyOf(centered, times(centered, gamma))
	ok := anyOf(plus(times(x, gain), offset), times(centered, gain), times(numerator, inverse),
		over(numerator, applied("Sqrt", variance))).matches(n.Output(0))
	return norm, ok
}

// matchBatchNormOfRows recognises Keras 2's form: a batch norm in training mode, of a view in which
// each row is a channel.
func (r *rewriter) matchBatchNormOfRows(n *graph.Node) (layerNorm, bool) {
	batchNorm := n.Input(0).Node
	if !n.Is("Reshape") || !batchNorm.Is(batchNormOps...) || n.Input(0).Index != 0 || !batchNorm.Input(0).Is("Reshape") {
		return layerNorm{}, false
	}
	x := batchNorm.Input(0).Node.Input(0)
	rows, whole := r.Of(batchNorm.Input(0)), r.Of(x)
	isFilled := func(input int, value float32) bool {
		fact := r.Of(batchNorm.Input(input))
		return isAll(batchNorm.Input(input), value) && fact.Rank() == 1 && fact.Dim(0) == rows.Dim(1)
	}
	ok := batchNorm.Attr("is_training").GetB() && string(batchNorm.Attr("data_format").GetS()) == "NCHW" &&
		rows.Rank() == 4 && rows.Dim(0).Is(1) && r.Product(rows.Dim(2), rows.Dim(3)) == whole.Dim(-1) && whole.Dim(-1) != shapes.Unknown &&
		isFilled(1, 1) && isFilled(2, 0)
	return layerNorm{x: x, epsilon: float64(batchNorm.Attr("epsilon").GetF())}, ok
}
