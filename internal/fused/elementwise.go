package fused

import "github.com/kfrt/kfrt/opmeta"

// The elementwise ops.
const (
	// OpActivation applies one activation. Its attributes are an [Activate].
	OpActivation = "_KfrtActivation"
	// OpScaleShift is activation(x*scale + shift) along the last axis. Its attributes are an [Activate].
	OpScaleShift = "_KfrtScaleShift"
	// OpElementwise is a chain of steps over inputs that broadcast together. Its attributes are a [Chain].
	OpElementwise = "_KfrtElementwise"
)

// The inputs of [OpScaleShift] after [DataInput]. Each has a value for each channel, one for all, or none.
const (
	ChannelScaleInput = 1 + iota
	ChannelShiftInput
)

// Activate holds the activation with which an op ends. Every op that has one can be read as this.
type Activate struct {
	Activation Activation `attr:"activation,alpha"`
}

// Chain is a program. Step i applies the function Steps[i], with Alphas[i], to the values numbered
// Operands[2i] and Operands[2i+1], the second being [NoOperand] for a unary step. The inputs are numbered
// first, and then the results of the steps. The last step gives the output.
type Chain struct {
	// Steps holds the names of activations and of TensorFlow's arithmetic ops.
	Steps    []string `attr:"steps"`
	Operands []int    `attr:"operands"`
	// Alphas may be empty.
	Alphas []float32 `attr:"alphas"`
}

// NoOperand is the second operand of a unary step.
const NoOperand = -1

func init() {
	const activationCost = 20
	opmeta.Register(opmeta.Op(OpActivation).Input("x: float").Output("y: float").Attr(activationAttrs...).
		Traits(opmeta.Elementwise | opmeta.Infallible).CostPerElement(activationCost))
	opmeta.Register(opmeta.Op(OpScaleShift).Input("x: float", "scale: float", "shift: float").Output("y: float").
		Attr(activationAttrs...).SameShapeAs(DataInput))
	opmeta.Register(opmeta.Op(OpElementwise).Input("inputs: N * float").Output("y: float").
		Attr("N: int >= 1", "steps: list(string)", "operands: list(int)", "alphas: list(float) = []").
		Traits(opmeta.Elementwise | opmeta.Infallible).Cost(chainCost))
}

func chainCost(c *opmeta.CostContext) opmeta.Cost {
	const stepCost = 8
	steps := len(c.Attrs["steps"].GetList().GetS())
	return opmeta.Cost{Operations: stepCost * float64(steps) * c.Outputs[0].Len(), Bytes: c.Traffic()}
}
