package passes

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/shapes"
	"github.com/kfrt/kfrt/tensor"
)

// fuseEpilogues moves the elementwise ops that follow a fused op into it, one at a time.
var fuseEpilogues = atEach(fuseEpilogue, slices.Concat(affineOps, activationOps)...)

// epilogue is a fused node that is being extended by the one node that reads it.
type epilogue struct {
	*rewriter
	fused, user *graph.Node
	// view is the reshape between the two, if there is one. It keeps the last size.
	view *graph.Node
	// channels holds the last sizes of the result, along which scale and bias vary.
	channels tensor.Shape

	attrs  opmeta.Attrs
	inputs []graph.Output
}

func fuseEpilogue(r *rewriter, n *graph.Node) {
	if function, ok := activationOf(n); ok {
		if function.name == "Relu" && isRectified(n.Input(0)) {
			r.bypass(n, n.Input(0))
		} else if e := r.openEpilogue(n, n.Input(0)); e != nil && !e.fused.Is(opLayerNorm) {
			maps.Copy(e.attrs, function.attrs())
			e.close()
		}
		return
	}
	if e := r.openEpilogue(n, affineOperand(n)); e != nil && e.takeAffine() {
		e.close()
		return
	}
	if !n.Is("Add", "AddV2") {
		return
	}
	// A residual block adds its shortcut first and its longer path second.
	for _, side := range []int{1, 0} {
		if e := r.openEpilogue(n, n.Input(side)); e != nil && e.takeResidual(n.Input(side), n.Input(1-side)) {
			e.close()
			return
		}
	}
}

// openEpilogue returns nil unless value comes from a fused node that has room for more, and serves user alone.
func (r *rewriter) openEpilogue(user *graph.Node, value graph.Output) *epilogue {
	e := &epilogue{rewriter: r, user: user}
	if value.Is(viewOps...) && isPrivate(value) && r.Of(value).Dim(-1) == r.Of(value.Node.Input(0)).Dim(-1) && r.Of(value).Rank() > 0 {
		e.view, value = value.Node, value.Node.Input(0)
	}
	e.fused = value.Node
	if !value.Is(opConv, opDepthwise, opMatMul, opLayerNorm) || !isPrivate(value) || appliedActivation(e.fused).name != "" {
		return nil
	}
	if e.channels = resultChannels(e.fused); len(e.channels) == 0 || e.channels.Len() == 0 || e.view != nil && len(e.channels) > 1 {
		return nil
	}
	e.attrs, e.inputs = maps.Clone(e.fused.Attrs()), slices.Clone(e.fused.Inputs())
	return e
}

// resultChannels returns the sizes that a fused node's weights give its result, or nil.
func resultChannels(fused *graph.Node) tensor.Shape {
	weights := fused.Input(weightsInput).Constant()
	if weights == nil {
		return nil
	}
	dims, contracted := weights.Shape(), fused.Attr("contract_dims").GetI()
	switch {
	case fused.Is(opLayerNorm):
		return dims
	case fused.Is(opConv) && len(dims) == 4:
		return dims[3:]
	case fused.Is(opDepthwise) && len(dims) == 4:
		return tensor.Shape{dims[2] * dims[3]}
	case !fused.Is(opMatMul) || contracted > int64(len(dims)):
		return nil
	case fused.Attr("transpose_b").GetB():
		return dims[:1]
	}
	return dims[contracted:]
}

func (e *epilogue) takeAffine() bool {
	first := scaleInput
	if e.fused.Is(opLayerNorm) {
		first = weightsInput
	}
	next, ok := e.affineOf(e.user, e.channels)
	// The residual is added after the scale is applied.
	if !ok || len(e.inputs) > residualInput && next.scales() {
		return false
	}
	present, isKnown := affineOfInputs(e.inputs[first], e.inputs[first+1], e.channels.Len())
	both, isFinite := present.then(next)
	switch {
	case !isKnown || !isFinite:
		return false
	case e.fused.Is(opLayerNorm):
		e.inputs[first], e.inputs[first+1] = e.vector(e.user, "gamma", both.scale), e.vector(e.user, "beta", both.shift)
	default:
		e.inputs[first], e.inputs[first+1] = e.affineInputs(e.user, both)
	}
	return true
}

func (e *epilogue) takeResidual(own, residual graph.Output) bool {
	if !e.fused.Is(opConv, opMatMul) || len(e.inputs) > residualInput || mustBroadcast(e.Of(own), e.Of(residual)) {
		return false
	}
	if e.view != nil {
		// Only the Squeeze after a 1-D convolution is undone for the residual.
		axes := e.view.Attr("squeeze_dims").GetList().GetI()
		if !e.view.Is("Squeeze") || len(axes) != 1 || !e.Of(residual).Ranked || !e.canRun("ExpandDims") {
			return false
		}
		residual = e.add(e.user, "residual", "ExpandDims", nil, residual, e.constant(e.user, "axis", tensor.Scalar(axes[0])))
	}
	e.attrs.Set("num_residuals", 1)
	e.inputs = append(e.inputs, residual)
	return true
}

// mustBroadcast reports whether two tensors are known to differ in rank, or only one has a size of 1.
func mustBroadcast(a, b shapes.Fact) bool {
	if !a.Ranked || !b.Ranked {
		return false
	}
	return !slices.EqualFunc(a.Dims, b.Dims, func(x, y shapes.Dim) bool { return x.Is(1) == y.Is(1) })
}

// close puts the extended op in place of the user.
func (e *epilogue) close() {
	if e.view == nil {
		e.replace(e.user, e.fused.Op(), e.attrs, e.inputs...)
		return
	}
	name := e.fused.Name()
	extended := e.f.Add(name, e.fused.Op(), e.attrs, e.inputs...)
	extended.AddControlInputs(e.fused.ControlInputs()...)
	e.replace(e.user, e.view.Op(), e.view.Attrs(), slices.Concat([]graph.Output{extended.Output(0)}, e.view.Inputs()[1:])...)
	extended.Rename(name)
}
