package passes

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// activation is a function that fused kernels can apply to their results.
type activation struct {
	name  string
	alpha float32
}

// activationOf returns the activation that n is.
func activationOf(n *graph.Node) (activation, bool) {
	switch {
	case n.Is(opActivation):
		return appliedActivation(n), true
	case n.Is("Relu", "Relu6", "LeakyRelu", "Elu", "Sigmoid", "Tanh"):
		return activation{n.Op(), n.Attr("alpha").GetF()}, isFloat32(n.Output(0))
	}
	return activation{}, false
}

// appliedActivation returns the activation with which a fused node ends. Its name may be empty.
func appliedActivation(fused *graph.Node) activation {
	return activation{string(fused.Attr("activation").GetS()), fused.Attr("alpha").GetF()}
}

// isRectified reports whether a value is the result of a ReLU, and so is never negative.
func isRectified(value graph.Output) bool {
	function, _ := activationOf(value.Node)
	if value.Is(opConv, opDepthwise, opMatMul, opScaleShift) {
		function = appliedActivation(value.Node)
	}
	return function.name == "Relu" || function.name == "Relu6"
}

func (a activation) attrs() opmeta.Attrs { return attrsOf("activation", a.name, "alpha", a.alpha) }

// spelling is one way to write an activation of x: as the polynomial outer in x and g, where g is the
// function core of the polynomial inner in x.
type spelling struct {
	activation, core string
	inner, outer     polynomial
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
	{activation: "Swish", core: "Sigmoid", inner: justX, outer: xTimesG},
	{activation: "Gelu", core: "Erf", inner: polynomial{{0, 1 / math.Sqrt2}}, outer: gatedByHalves},
	{activation: "Gelu", core: "Erfc", inner: polynomial{{0, -1 / math.Sqrt2}}, outer: polynomial{1: {0, 0.5}}},
	{activation: "GeluTanh", core: "Tanh", inner: polynomial{{0, geluSlope, 0, 0.044715 * geluSlope}}, outer: gatedByHalves},
	{activation: "HardSwish", core: "HardSigmoid", inner: justX, outer: xTimesG},
	{activation: "HardSwish", core: "Relu6", inner: polynomial{{3, 1}}, outer: polynomial{1: {0, 1.0 / 6}}},
	{activation: "HardSigmoid", core: "Relu6", inner: polynomial{{3, 1}}, outer: polynomial{1: {1.0 / 6}}},
	{activation: "HardSigmoid", core: unitClamp, inner: polynomial{{0.5, 1.0 / 6}}, outer: justG},
	// Keras 2's hard sigmoid is steeper.
	{activation: "HardSigmoid", core: unitClamp, inner: polynomial{{0.5, 0.2}}, outer: justG, stretch: 1.2},
}

var fuseActivations = atEach(fuseActivation, append([]string{"Maximum", "Minimum", "ClipByValue"}, arithmeticOps...)...)

func fuseActivation(r *rewriter, n *graph.Node) {
	if !isFloat32(n.Output(0)) || !r.canRun(opActivation) {
		return
	}
	if x, rectifier, ok := matchRectifier(n.Output(0)); ok && encloses(n, x) {
		r.replace(n, opActivation, rectifier.attrs(), x)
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
			if !ok || i < 0 || !encloses(n, x) {
				continue
			}
			if stretch := spellings[i].stretch; stretch != 0 {
				x = r.add(n, "stretched", "Mul", nil, x, r.constant(n, "stretch", tensor.Scalar(stretch)))
			}
			r.replace(n, opActivation, activation{name: spellings[i].activation}.attrs(), x)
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
	var argument graph.Output
	if known, ok := activationOf(g.Node); ok {
		return known.name, g.Node.Input(0)
	} else if g.Is("Erf", "Erfc") {
		return g.Node.Op(), g.Node.Input(0)
	} else if g.Is("Maximum", "Minimum", "ClipByValue") && clamped(capture(&argument), 1).matches(g) {
		return unitClamp, argument
	}
	return "", argument
}

// clamped fits x limited to between 0 and top.
func clamped(x pattern, top float64) pattern {
	isRelu := func(value graph.Output) bool { return appliedActivation(value.Node).name == "Relu" }
	rectified := anyOf(applied("Relu", x), commuted("Maximum", x, number(0)), applied(opActivation, x).where(isRelu))
	return anyOf(
		applied("ClipByValue", x, number(0), number(top)),
		commuted("Maximum", commuted("Minimum", x, number(top)), number(0)),
		commuted("Minimum", rectified, number(top)),
	)
}

// matchRectifier recognises the activations that are written with Maximum and Minimum alone.
func matchRectifier(value graph.Output) (x graph.Output, found activation, ok bool) {
	if value.Is(arithmeticOps...) {
		return x, found, false
	}
	var slope float64
	switch input := capture(&x); {
	case clamped(input, 6).matches(value):
		return x, activation{name: "Relu6"}, true
	case clamped(input, 1).matches(value):
		return x, found, false // It may be the core of a hard sigmoid.
	case commuted("Maximum", input, number(0)).matches(value):
		return x, activation{name: "Relu"}, true
	case commuted("Maximum", input, times(input, scalar(&slope))).matches(value):
		return x, activation{"LeakyRelu", float32(slope)}, slope > 0 && slope <= 1
	}
	return x, found, false
}
