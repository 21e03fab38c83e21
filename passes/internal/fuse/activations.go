package fuse

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
	"github.com/kfrt/kfrt/tensor"
)

var activationOps = []string{"Relu", "Relu6", "LeakyRelu", "Elu", "Sigmoid", "Tanh", fused.OpActivation}

// activationOf returns the activation that n is.
func activationOf(n *graph.Node) (fused.Activation, bool) {
	if op, ok := read[fused.Activate](n, fused.OpActivation); ok {
		return op.Activation, true
	}
	if !n.Is(activationOps...) || !rewrite.IsFloat32(n.Output(0)) {
		return fused.Activation{}, false
	}
	activation, err := fused.ParseActivation(n.Op(), n.Attr("alpha").GetF())
	return activation, err == nil
}

// isRectified reports whether a value is the result of a ReLU, and so is never negative.
func isRectified(value graph.Output) bool {
	activation, _ := activationOf(value.Node)
	if op, ok := read[fused.Activate](value.Node, fused.OpConv, fused.OpDepthwise, fused.OpMatMul, fused.OpScaleShift); ok {
		activation = op.Activation
	}
	return activation.Kind == simd.Relu || activation.Kind == simd.Relu6
}

func activate(activation fused.Activation) opmeta.Attrs {
	return fused.Attrs(fused.Activate{Activation: activation})
}

// spelling is one way to write an activation of x: as the polynomial outer in x and g, where g is the
// function core of the polynomial inner in x.
type spelling struct {
	activation   simd.Activation
	core         string
	inner, outer polynomial
	// stretch, unless zero, is the factor by which x is multiplied before the activation.
	stretch float32
}

var (
	justX   = polynomial{{0, 1}}
	justG   = polynomial{1: {1}}
	xTimesG = polynomial{1: {0, 1}}
	// gatedByHalves is x(1+g)/2.
	gatedByHalves = polynomial{{0, 0.5}, {0, 0.5}}
	geluSlope     = math.Sqrt(2 / math.Pi)
)

// unitClamp names the core that limits its input to between 0 and 1.
const unitClamp = "UnitClamp"

var spellings = []spelling{
	{activation: simd.Swish, core: "Sigmoid", inner: justX, outer: xTimesG},
	{activation: simd.Gelu, core: "Erf", inner: polynomial{{0, 1 / math.Sqrt2}}, outer: gatedByHalves},
	{activation: simd.Gelu, core: "Erfc", inner: polynomial{{0, -1 / math.Sqrt2}}, outer: polynomial{1: {0, 0.5}}},
	{activation: simd.GeluTanh, core: "Tanh", inner: polynomial{{0, geluSlope, 0, 0.044715 * geluSlope}}, outer: gatedByHalves},
	{activation: simd.HardSwish, core: "HardSigmoid", inner: justX, outer: xTimesG},
	{activation: simd.HardSwish, core: "Relu6", inner: polynomial{{3, 1}}, outer: polynomial{1: {0, 1.0 / 6}}},
	{activation: simd.HardSigmoid, core: "Relu6", inner: polynomial{{3, 1}}, outer: polynomial{1: {1.0 / 6}}},
	{activation: simd.HardSigmoid, core: unitClamp, inner: polynomial{{0.5, 1.0 / 6}}, outer: justG},
	// Keras 2's hard sigmoid is steeper.
	{activation: simd.HardSigmoid, core: unitClamp, inner: polynomial{{0.5, 0.2}}, outer: justG, stretch: 1.2},
}

// Activations recognises the activations that are spelled out as arithmetic.
var Activations = atEach(fuseActivation, append([]string{"Maximum", "Minimum", "ClipByValue"}, arithmeticOps...)...)

func fuseActivation(r *rewrite.Rewriter, n *graph.Node) {
	if !rewrite.IsFloat32(n.Output(0)) || !r.CanRun(fused.OpActivation) {
		return
	}
	if x, rectifier, ok := matchRectifier(n.Output(0)); ok && pattern.Encloses(n, x) {
		rewrite.Replace(n, fused.OpActivation, activate(rectifier), x)
		return
	}
	for _, g := range operandsOf(n.Output(0)) {
		core, argument := coreOf(g)
		if core == "" {
			continue
		}
		for _, x := range operandsOf(argument) {
			inner, ok := expand(argument, x, graph.Output{}, 0)
			if !ok {
				continue
			}
			outer, ok := expand(n.Output(0), x, g, 0)
			i := slices.IndexFunc(spellings, func(s spelling) bool { return s.core == core && inner.near(s.inner) && outer.near(s.outer) })
			if !ok || i < 0 || !pattern.Encloses(n, x) {
				continue
			}
			if stretch := spellings[i].stretch; stretch != 0 {
				x = r.Add(n, "stretched", "Mul", nil, x, r.Constant(n, "stretch", tensor.Scalar(stretch)))
			}
			rewrite.Replace(n, fused.OpActivation, activate(fused.Activation{Kind: spellings[i].activation}), x)
			return
		}
	}
}

// operandsOf lists value and the nearest tensors that it is computed from by arithmetic alone.
func operandsOf(value graph.Output) []graph.Output {
	const maxOperands = 10
	operands := []graph.Output{value}
	for i := 0; i < len(operands) && len(operands) < maxOperands; i++ {
		if !operands[i].Is(arithmeticOps...) {
			continue
		}
		for _, input := range operands[i].Node.Inputs() {
			if !input.Is("Const") && !slices.Contains(operands, input) {
				operands = append(operands, input)
			}
		}
	}
	return operands
}

// coreOf returns the name and the argument of the function that computes g, if a spelling can use it.
func coreOf(g graph.Output) (string, graph.Output) {
	if known, ok := activationOf(g.Node); ok {
		return known.Name(), g.Node.Input(0)
	}
	if g.Is("Erf", "Erfc") {
		return g.Node.Op(), g.Node.Input(0)
	}
	var argument graph.Output
	if g.Is("Maximum", "Minimum", "ClipByValue") && clamped(pattern.Capture(&argument), 1).Matches(g) {
		return unitClamp, argument
	}
	return "", argument
}

// clamped fits x limited to between 0 and top.
func clamped(x pattern.Pattern, top float64) pattern.Pattern {
	isRelu := func(value graph.Output) bool {
		activation, _ := activationOf(value.Node)
		return activation.Kind == simd.Relu
	}
	rectified := pattern.AnyOf(pattern.Op("Relu", x), pattern.Commuted("Maximum", x, pattern.Number(0)), pattern.Op(fused.OpActivation, x).Where(isRelu))
	return pattern.AnyOf(
		pattern.Op("ClipByValue", x, pattern.Number(0), pattern.Number(top)),
		pattern.Commuted("Maximum", pattern.Commuted("Minimum", x, pattern.Number(top)), pattern.Number(0)),
		pattern.Commuted("Minimum", rectified, pattern.Number(top)),
	)
}

// matchRectifier recognises the activations that are written with Maximum and Minimum alone.
func matchRectifier(value graph.Output) (x graph.Output, found fused.Activation, ok bool) {
	if value.Is(arithmeticOps...) {
		return x, found, false
	}
	var slope float64
	switch input := pattern.Capture(&x); {
	case clamped(input, 6).Matches(value):
		return x, fused.Activation{Kind: simd.Relu6}, true
	case clamped(input, 1).Matches(value):
		return x, found, false // It may be the core of a hard sigmoid.
	case pattern.Commuted("Maximum", input, pattern.Number(0)).Matches(value):
		return x, fused.Activation{Kind: simd.Relu}, true
	case pattern.Commuted("Maximum", input, pattern.Mul(input, pattern.Scalar(&slope))).Matches(value):
		return x, fused.Activation{Kind: simd.LeakyRelu, Alpha: float32(slope)}, slope > 0 && slope <= 1
	}
	return x, found, false
}
