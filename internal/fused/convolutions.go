package fused

import (
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// The convolutions, all of channels-last images. Their first inputs are those of [OpMatMul].
const (
	// OpConv is Conv2D with an epilogue. Its attributes are a [Conv].
	OpConv = "_KfrtConv2D"
	// OpDepthwise is DepthwiseConv2dNative with an epilogue that has no residual. Its attributes are a
	// [DepthwiseConv], and can be read as a [Conv].
	OpDepthwise = "_KfrtDepthwiseConv2D"
	// OpBottleneck is a 1×1 OpConv and the OpDepthwise after it, with constant weights. Its attributes are a
	// [Bottleneck].
	OpBottleneck = "_KfrtExpandDepthwise"
	// A concatenation of channels can be a chain of OpPlacedConv and OpPlace. Each writes one part into the
	// whole that the one before has passed on, so the parts that convolutions make are never copied.

	// OpPlacedConv is an OpConv without a residual that makes such a part. Its attributes are a [PlacedConv].
	OpPlacedConv = "_KfrtPlacedConv2D"
	// OpPlace copies a part. Its attributes are a [Place].
	OpPlace = "_KfrtPlace"
)

// Conv describes a convolution.
type Conv struct {
	Epilogue
	Window window.Spec `attr:"window"`
	// InputShape is a hint, from which the kernel chooses its algorithm and packs its filter.
	InputShape tensor.PartialShape `attr:"input_shape"`
}

// DepthwiseConv describes a depthwise convolution.
type DepthwiseConv struct {
	Window     window.Spec `attr:"window"`
	Activation Activation  `attr:"activation,alpha"`
}

// The inputs of [OpBottleneck] after those of its depthwise convolution.
const (
	ExpandWeightsInput = BiasInput + 1 + iota
	ExpandScaleInput
	ExpandShiftInput
)

// Bottleneck describes the depthwise convolution, and the activation before it.
type Bottleneck struct {
	Window           window.Spec `attr:"window"`
	Activation       Activation  `attr:"activation,alpha"`
	ExpandActivation Activation  `attr:"expand_activation,expand_alpha"`
}

// The inputs of [OpPlace], and the last one of [OpPlacedConv].
const (
	PartInput      = 0
	WholeInput     = 1
	ConvWholeInput = BiasInput + 1
)

// Place is where a part's channels start among those of the whole.
type Place struct {
	First    int `attr:"first_channel"`
	Channels int `attr:"channels"`
}

// PlacedConv describes a convolution, and where it writes.
type PlacedConv struct {
	Place
	Window     window.Spec         `attr:"window"`
	Activation Activation          `attr:"activation,alpha"`
	InputShape tensor.PartialShape `attr:"input_shape"`
	// Continues adds [ConvWholeInput]. Without it the op starts the whole.
	Continues bool `attr:"num_wholes,count"`
}

// The kinds of convolution.
var (
	Planar    = window.Convolution{Dims: 2}
	Depthwise = window.Convolution{Dims: 2, IsDepthwise: true}
)

func init() {
	const inputShape = "input_shape: shape = { unknown_rank: true }"
	place := []string{"first_channel: int >= 0", "channels: int >= 1"}
	opmeta.Register(withResidual(convolutionOp(OpConv)).Attr(inputShape).Shape(shapeOf(Conv.shape)).Cost(Planar.Cost))
	opmeta.Register(convolutionOp(OpDepthwise).Attr(inputShape).Shape(Depthwise.Shape).Cost(Depthwise.Cost))
	opmeta.Register(convolutionOp(OpBottleneck).Input("expand_filter: float", "expand_scale: float", "expand_bias: float").
		Attr("expand_activation: string = ''", "expand_alpha: float = 0").Shape(Depthwise.Shape).Cost(bottleneckCost))
	opmeta.Register(convolutionOp(OpPlacedConv).Input("whole: num_wholes * float").
		Attr(place...).Attr(inputShape, "num_wholes: int >= 0 = 0").Shape(shapeOf(PlacedConv.shape)).Cost(placedConvCost))
	opmeta.Register(opmeta.Op(OpPlace).Input("part: float", "whole: float").Output("output: float").Attr(place...).
		SameShapeAs(WholeInput).Cost(placeCost))
}

func convolutionOp(name string) *opmeta.Builder {
	return withEpilogue(opmeta.Op(name).Input("input: float", "filter: float")).Output("output: float").Attr(window.PlanarAttrs...)
}

func (k Conv) shape(c *opmeta.ShapeContext) opmeta.Fact { return k.shapeAfter(c, Planar.Shape(c)) }

func (k PlacedConv) shape(c *opmeta.ShapeContext) opmeta.Fact {
	return Planar.Shape(c).Splice(-1, 1, opmeta.Known(k.Channels))
}

func bottleneckCost(c *opmeta.CostContext) opmeta.Cost {
	cost := Depthwise.Cost(c)
	cost.Operations += 2 * c.Inputs[DataInput].Len() * c.Inputs[ExpandWeightsInput].Dim(-1)
	return cost
}

// placedConvCost counts only the part.
func placedConvCost(c *opmeta.CostContext) opmeta.Cost {
	whole := c.Outputs[0]
	filter := c.Inputs[WeightsInput]
	pixels := whole.Len() / max(whole.Dim(-1), 1)
	return opmeta.Cost{Operations: 2 * pixels * filter.Len(), Bytes: c.Inputs[DataInput].Bytes() + filter.Bytes()}
}

func placeCost(c *opmeta.CostContext) opmeta.Cost {
	return opmeta.Cost{Bytes: 2 * c.Inputs[PartInput].Bytes()}
}
