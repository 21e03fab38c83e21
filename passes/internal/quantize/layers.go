package quantize

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/calibration"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// mayQuantize is a quick test that spares a float32 model the work of a rule.
func mayQuantize(plan *calibration.Plan, n *graph.Node) bool {
	l, ok := layerOf(n)
	return ok && !n.Is(fused.OpDepthwise) && (plan != nil || hasRoundedInput(&l) || l.mayBeNarrow())
}

func hasRoundedInput(l *layer) bool {
	_, isRounded := schemeOf(l.input())
	_, roundsRows := rowRoundingOf(l)
	return isRounded || roundsRows || isDynamicallyQuantized(l.input())
}

// rowRoundingOf reads the OpRoundRows before a dense layer, if its rows are the layer's.
func rowRoundingOf(l *layer) (fused.RoundRows, bool) {
	if !l.input().Is(fused.OpRoundRows) {
		return fused.RoundRows{}, false
	}
	op, err := fused.Read[fused.RoundRows](l.input().Node.Attrs())
	return op, err == nil && op.Dims == l.contractDims && op.Epsilon > 0
}

// choice is how a layer is to run in 8 bits.
type choice struct {
	weights *integerWeights
	// scheme is that of the input. Without one, the input's ranges are found in each call.
	scheme *scheme
	// isCalibrated allows any value that has been given levels to be read in that form.
	isCalibrated bool
}

// choose reports false for a layer whose input stays float32.
func choose(r *rewrite.Rewriter, l *layer) (c choice, ok bool) {
	if !l.hasNoGroups(r) || !r.CanRun(fused.OpQuantizedMatMul) {
		return c, false
	}
	if s, isRounded := schemeOf(l.input()); isRounded {
		c.scheme = &s
	}
	if hasRoundedInput(l) {
		c.weights = l.ownLevels(r)
	}
	plan := calibration.PlanOf(r.Ctx)
	if c.weights != nil || plan == nil {
		return c, c.weights != nil
	}
	known := recordOf(r, l.weights)
	if known.Input != nil && c.scheme == nil {
		if s, isValid := schemeOfRange(*known.Input); isValid {
			c = choice{scheme: &s, isCalibrated: true}
		}
	}
	if known.StaysFloat32 || !isFaster(r, l, c.scheme != nil) {
		return c, false
	}
	c.weights = l.roundedLevels(r)
	return c, c.weights != nil
}

// recordOf returns what a calibration says of some weights. There must be a plan.
func recordOf(r *rewrite.Rewriter, weights *tensor.Tensor) calibration.Layer {
	if layers := calibration.PlanOf(r.Ctx).Layers; len(layers) > 0 {
		return layers[calibration.KeyOf(weights)]
	}
	return calibration.Layer{}
}

func quantizeLayer(r *rewrite.Rewriter, n *graph.Node) {
	l, _ := layerOf(n)
	c, ok := choose(r, &l)
	if !ok {
		if !r.IsExactMath() {
			keepNarrow(r, &l)
		}
		return
	}
	inputs := c.inputs(r, &l)
	then := fused.QuantizedEpilogue{Activation: l.Activation, OutputType: tensor.Float32}
	if l.HasResidual {
		inputs = append(inputs, c.residual(r, &l, &then))
	}
	op := fused.OpQuantizedConv
	attrs := fused.Attrs(fused.QuantizedConv{QuantizedEpilogue: then, Window: l.window})
	if l.isDense() {
		product := fused.QuantizedMatMul{QuantizedEpilogue: then, ContractDims: l.contractDims}
		if rounding, roundsRows := rowRoundingOf(&l); roundsRows {
			product.Epsilon = rounding.Epsilon
			inputs[fused.DataInput] = l.input().Node.Input(0)
		}
		op = fused.OpQuantizedMatMul
		attrs = fused.Attrs(product)
	}
	attrs.Set("Tin", inputs[fused.DataInput].DType())
	rewrite.Replace(n, op, attrs, inputs...)
}

// inputs returns those of a quantised layer, up to its residual.
func (c *choice) inputs(r *rewrite.Rewriter, l *layer) []graph.Output {
	n := l.node
	var data []graph.Output
	switch x := l.input(); {
	case c.scheme != nil:
		data = append([]graph.Output{levelsOf(r, n, x, *c.scheme)}, c.scheme.constants(r, n)...)
	case isDynamicallyQuantized(x):
		data = x.Node.Inputs()
	default:
		data = []graph.Output{x, r.Constant(n, "step", tensor.Vector[float32]()), r.Constant(n, "zero", tensor.Vector[uint8]())}
	}
	return []graph.Output{
		data[0], r.Constant(n, "levels", c.weights.levels), r.Constant(n, "steps", l.scaled(c.weights.steps)), n.Input(fused.BiasInput),
		r.Constant(n, "zeros", tensor.Vector(c.weights.zeros...)), data[1], data[2],
	}
}

// residual returns the layer's residual, in 8 bits if that form is at hand, and describes it in the epilogue.
func (c *choice) residual(r *rewrite.Rewriter, l *layer, then *fused.QuantizedEpilogue) graph.Output {
	value := l.node.Input(fused.ResidualInput)
	s, hasLevels := schemeOf(value)
	if !hasLevels && c.isCalibrated {
		_, s, hasLevels = quantizedForm(value)
	}
	if hasLevels && l.isShapedLikeProduct(r, value) {
		value = levelsOf(r, l.node, value, s)
		then.ResidualStep = s.step
		then.ResidualZero = int(s.zero)
	}
	then.ResidualTypes = []tensor.DType{value.DType()}
	return value
}

func (l *layer) isShapedLikeProduct(r *rewrite.Rewriter, value graph.Output) bool {
	return productShape(r, l.node, l.contractDims, l.shape).SameShape(r.Of(value))
}

// productShape returns the shape of a layer's result before a residual broadcasts with it.
func productShape(r *rewrite.Rewriter, n *graph.Node, contractDims int, weights tensor.Shape) opmeta.Fact {
	x := r.Of(n.Input(fused.DataInput))
	filter := opmeta.FactOfShape(tensor.Partial(weights...))
	if contractDims > 0 {
		return x.Splice(-contractDims, contractDims, filter.Dims[contractDims:]...)
	}
	return fused.Planar.Shape(&opmeta.ShapeContext{Symbols: r.Symbols, Attrs: n.Meta().FillDefaults(n.Attrs()), Inputs: []opmeta.Fact{x, filter}, NumOutputs: 1})
}
