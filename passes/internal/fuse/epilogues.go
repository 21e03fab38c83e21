package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// Epilogues moves the elementwise ops that follow a fused op into it, one at a time.
var Epilogues = atEach(fuseEpilogue, slices.Concat(affineOps, activationOps)...)

// epilogue is a fused node that is being extended by the one node that reads it.
type epilogue struct {
	*rewrite.Rewriter
	fused.Epilogue
	producer, user *graph.Node
	// view is the reshape between the two, if there is one. It keeps the last size.
	view *graph.Node
	// channels holds the last sizes of the result, along which scale and bias vary.
	channels tensor.Shape
	inputs   []graph.Output
}

func fuseEpilogue(r *rewrite.Rewriter, n *graph.Node) {
	if function, ok := activationOf(n); ok {
		if function.Kind == simd.Relu && isRectified(n.Input(0)) {
			r.Bypass(n, n.Input(0))
		} else if e := openEpilogue(r, n, n.Input(0)); e != nil && !e.producer.Is(fused.OpLayerNorm) {
			e.Activation = function
			e.close()
		}
		return
	}
	if e := openEpilogue(r, n, affineOperand(n)); e != nil && e.takeAffine() {
		e.close()
		return
	}
	if !n.Is("Add", "AddV2") {
		return
	}
	// A residual block adds its shortcut first and its longer path second.
	for _, side := range []int{1, 0} {
		if e := openEpilogue(r, n, n.Input(side)); e != nil && e.takeResidual(n.Input(side), n.Input(1-side)) {
			e.close()
			return
		}
	}
}

// openEpilogue returns nil unless value comes from a fused node that has room for more, and serves user alone.
func openEpilogue(r *rewrite.Rewriter, user *graph.Node, value graph.Output) *epilogue {
	e := &epilogue{Rewriter: r, user: user}
	if value.Node.Has(opmeta.View) && rewrite.IsPrivate(value) && r.Of(value).Rank() > 0 && r.Of(value).Dim(-1) == r.Of(value.Node.Input(0)).Dim(-1) {
		e.view = value.Node
		value = e.view.Input(0)
	}
	e.producer = value.Node
	var ok bool
	e.Epilogue, ok = read[fused.Epilogue](e.producer, fused.OpConv, fused.OpDepthwise, fused.OpMatMul, fused.OpLayerNorm)
	if !ok || !rewrite.IsPrivate(value) || !e.Activation.IsIdentity() {
		return nil
	}
	e.channels = resultChannels(e.producer)
	if len(e.channels) == 0 || e.channels.Len() == 0 || e.view != nil && len(e.channels) > 1 {
		return nil
	}
	e.inputs = slices.Clone(e.producer.Inputs())
	return e
}

// resultChannels returns the sizes that a fused node's weights give its result, or nil.
func resultChannels(n *graph.Node) tensor.Shape {
	weights := n.Input(fused.WeightsInput).Constant()
	if weights == nil {
		return nil
	}
	dims := weights.Shape()
	product, isProduct := read[fused.MatMul](n, fused.OpMatMul)
	switch {
	case n.Is(fused.OpLayerNorm):
		return dims
	case n.Is(fused.OpConv) && len(dims) == 4:
		return dims[3:]
	case n.Is(fused.OpDepthwise) && len(dims) == 4:
		return tensor.Shape{dims[2] * dims[3]}
	case !isProduct || product.ContractDims > len(dims):
		return nil
	case product.TransposeB:
		return dims[:1]
	}
	return dims[product.ContractDims:]
}

func (e *epilogue) takeAffine() bool {
	scaleInput, shiftInput := fused.ScaleInput, fused.BiasInput
	isNorm := e.producer.Is(fused.OpLayerNorm)
	if isNorm {
		scaleInput, shiftInput = fused.GammaInput, fused.BetaInput
	}
	next, ok := affineOf(e.Rewriter, e.user, e.channels)
	// The residual is added after the scale is applied, and could cancel a large shift that came before it.
	if !ok || e.HasResidual && (next.scales() || exceeds(next.shift, maxMovedShift)) {
		return false
	}
	present, ok := affineOfInputs(e.inputs[scaleInput], e.inputs[shiftInput], e.channels.Len())
	if !ok {
		return false
	}
	// With exact math a product takes one bias, and a norm the scale and the shift that end its formula.
	if e.IsExactMath() && (present.shifts() || e.HasResidual || next.scales() && (!isNorm || present.scales())) {
		return false
	}
	both, ok := present.then(next)
	switch {
	case !ok:
		return false
	case isNorm:
		e.inputs[scaleInput] = vector(e.Rewriter, e.user, "gamma", both.scale)
		e.inputs[shiftInput] = vector(e.Rewriter, e.user, "beta", both.shift)
	case next.scales() && !canScale(e.inputs[fused.WeightsInput], both.scale):
		return false
	default:
		e.inputs[scaleInput], e.inputs[shiftInput] = affineInputs(e.Rewriter, e.user, both)
	}
	return true
}

// canScale reports whether weights stay far from overflowing once a kernel has multiplied them by scale.
func canScale(weights graph.Output, scale []float64) bool {
	if !exceeds(scale, 1) {
		return true
	}
	values := rewrite.FloatsOf(weights)
	vectors := simd.Best()
	return max(vectors.ReduceMax.All(values), -vectors.ReduceMin.All(values)) <= maxScale
}

func (e *epilogue) takeResidual(own, residual graph.Output) bool {
	if !e.producer.Is(fused.OpConv, fused.OpMatMul) || e.HasResidual || mustBroadcast(e.Of(own), e.Of(residual)) {
		return false
	}
	if e.view != nil {
		// Only the Squeeze after a 1-D convolution is undone for the residual.
		axes := e.view.Attr("squeeze_dims").GetList().GetI()
		if !e.view.Is("Squeeze") || len(axes) != 1 || !e.Of(residual).Ranked || !e.CanRun("ExpandDims") {
			return false
		}
		residual = e.Add(e.user, "residual", "ExpandDims", nil, residual, e.Constant(e.user, "axis", tensor.Scalar(axes[0])))
	}
	e.HasResidual = true
	e.inputs = append(e.inputs, residual)
	return true
}

// mustBroadcast reports whether two tensors are known to differ in rank, or only one has a size of 1.
func mustBroadcast(a, b opmeta.Fact) bool {
	if !a.Ranked || !b.Ranked {
		return false
	}
	return !slices.EqualFunc(a.Dims, b.Dims, func(x, y opmeta.Dim) bool { return x.Is(1) == y.Is(1) })
}

// close puts the extended op in place of the user.
func (e *epilogue) close() {
	attrs := update(e.producer, e.Epilogue)
	if e.view == nil {
		rewrite.Replace(e.user, e.producer.Op(), attrs, e.inputs...)
		return
	}
	name := e.producer.Name()
	extended := e.Function.Add(name, e.producer.Op(), attrs, e.inputs...)
	extended.AddControlInputs(e.producer.ControlInputs()...)
	rewrite.Replace(e.user, e.view.Op(), e.view.Attrs(), slices.Concat([]graph.Output{extended.Output(0)}, e.view.Inputs()[1:])...)
	extended.Rename(name)
}
