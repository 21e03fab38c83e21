package fused

import (
	"math"

	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// The layers that the quantising passes make. The first three multiply 8-bit levels exactly, and then compute
// activation(sum * input's scale * scale + bias + residual) in float32.
//
// Their input is uint8 with one scale and zero point, or float32 with both empty. Floats are rounded to 256 levels
// over their own range: that of each row, of each pixel in a 1×1 convolution, or else of each image. A row, pixel or
// image that is not finite gives NaN.
const (
	// OpQuantizedMatMul is OpMatMul without a transposition. Its attributes are a [QuantizedMatMul].
	OpQuantizedMatMul = "_KfrtQuantizedMatMul"
	// OpQuantizedConv is OpConv without groups. Its attributes are a [QuantizedConv].
	OpQuantizedConv = "_KfrtQuantizedConv2D"
	// OpQuantizedDepthwise is OpDepthwise from uint8 to uint8, with one output for each of at least 16 channels.
	// Its attributes are a [QuantizedConv].
	OpQuantizedDepthwise = "_KfrtQuantizedDepthwiseConv2D"
	// OpNarrowMatMul is OpMatMul of float32 activations with weights that are stored as levels. Its attributes are a
	// [NarrowMatMul].
	OpNarrowMatMul = "_KfrtNarrowMatMul"
	// OpRoundRows rounds each row to the 255 levels that reach its largest magnitude, and gives floats again. That
	// is what Keras's int8 layers do to their input. Its attributes are a [RoundRows].
	OpRoundRows = "_KfrtRoundRows"
	// OpObserve passes its input on, and notes its range for a calibration. Its attributes are an [Observe].
	OpObserve = "_KfrtObserve"
)

// The inputs of the quantised layers after [BiasInput]. The scale has a value for each column, and so have the bias
// and the weights' zero points unless they are empty.
const (
	LayerZerosInput = BiasInput + 1 + iota
	DataStepInput
	DataZeroPointInput
	LayerResidualInput
)

// QuantizedEpilogue is the work that follows a sum. A residual broadcasts only if it and the output are float32.
type QuantizedEpilogue struct {
	// Activation can only be Relu or Relu6 if the output is uint8.
	Activation Activation `attr:"activation,alpha"`
	// ResidualTypes has one element if there is a [LayerResidualInput].
	ResidualTypes []tensor.DType `attr:"Tresiduals"`
	OutputType    tensor.DType   `attr:"Tout"`
	// The scales and the zero points of a residual and of an output that are uint8.
	ResidualStep float32 `attr:"residual_step"`
	ResidualZero int     `attr:"residual_zero"`
	OutputStep   float32 `attr:"output_step"`
	OutputZero   int     `attr:"output_zero"`
}

// QuantizedMatMul multiplies the last dimensions of the data by the first of the weights.
type QuantizedMatMul struct {
	QuantizedEpilogue
	ContractDims int `attr:"contract_dims"`
	// Epsilon, if positive, has float32 rows rounded as by [OpRoundRows].
	Epsilon float32 `attr:"epsilon"`
}

// QuantizedConv describes a convolution.
type QuantizedConv struct {
	QuantizedEpilogue
	Window window.Spec `attr:"window"`
}

// The inputs of [OpNarrowMatMul] after [WeightsInput]. The scales and the zero points have a value for each block of
// each column, in the order [blocks, columns].
const (
	NarrowScalesInput   = ScaleInput
	NarrowZerosInput    = BiasInput + 1
	NarrowResidualInput = BiasInput + 2
)

// NarrowMatMul describes weights that are unsigned levels, one to a byte.
type NarrowMatMul struct {
	Epilogue
	ContractDims int `attr:"contract_dims"`
	// Bits is 4 or 8.
	Bits int `attr:"bits"`
	// BlockSize counts the depths that share a scale. It is even, or covers them all.
	BlockSize int `attr:"block_size"`
}

// RoundRows describes round(x*factor) / factor, where factor is 127 / (the row's largest magnitude + Epsilon).
type RoundRows struct {
	// Dims counts the last dimensions, which make a row.
	Dims    int     `attr:"dims"`
	Epsilon float32 `attr:"epsilon"`
}

// Observe names the layer whose input is observed.
type Observe struct {
	Layer string `attr:"layer"`
}

func init() {
	const contractDims = "contract_dims: int >= 1 = 1"
	opmeta.Register(quantizedLayer(OpQuantizedMatMul).Attr(contractDims, "epsilon: float = 0").
		Shape(withResidualAt(LayerResidualInput, tensordotShape)).Cost(matMulCost))
	opmeta.Register(quantizedLayer(OpQuantizedConv).Attr(window.PlanarAttrs...).
		Shape(withResidualAt(LayerResidualInput, Planar.Shape)).Cost(Planar.Cost))
	opmeta.Register(quantizedLayer(OpQuantizedDepthwise).Attr(window.PlanarAttrs...).Shape(Depthwise.Shape).Cost(Depthwise.Cost))
	opmeta.Register(withResidual(withEpilogue(opmeta.Op(OpNarrowMatMul).Input("a: float", "b: uint8")).Input("zero_points: float")).
		Output("product: float").Attr(contractDims, "bits: int", "block_size: int >= 1").
		Shape(withResidualAt(NarrowResidualInput, tensordotShape)).Cost(matMulCost))
	opmeta.Register(opmeta.Op(OpRoundRows).Input("x: float").Output("y: float").Attr("dims: int >= 1 = 1", "epsilon: float = 0").
		SameShapeAs(DataInput))
	opmeta.Register(opmeta.Op(OpObserve).Input("x: float").Output("y: float").Attr("layer: string").SameShapeAs(DataInput))
}

func quantizedLayer(name string) *opmeta.Builder {
	return withEpilogue(opmeta.Op(name).Input("input: Tin", "weights: int8")).
		Input("weights_zero_points: int8", "input_scale: float", "input_zero_point: uint8", "residual: Tresiduals").Output("output: Tout").
		Attr("Tin: {float, uint8}", "Tresiduals: list({float, uint8}) >= 0 = []", "Tout: {float, uint8} = DT_FLOAT").
		Attr("residual_step: float = 0", "residual_zero: int >= 0 = 0", "output_step: float = 0", "output_zero: int >= 0 = 0")
}

var tensordotShape = shapeOf(func(op QuantizedMatMul, c *opmeta.ShapeContext) opmeta.Fact {
	return MatMul{ContractDims: op.ContractDims}.shape(c)
})

// withResidualAt broadcasts a product with the residual, if the node has that input.
func withResidualAt(input int, product opmeta.ShapeFunc) opmeta.ShapeFunc {
	return func(c *opmeta.ShapeContext) opmeta.Fact {
		if len(c.Inputs) <= input {
			return product(c)
		}
		return c.Broadcast(product(c), c.Input(input))
	}
}

// Bounds returns the range to which an activation limits its result, and whether that is all it does.
func (a Activation) Bounds() (low, high float32, isClamp bool) {
	infinity := float32(math.Inf(1))
	switch a.Kind {
	case simd.Relu:
		return 0, infinity, true
	case simd.Relu6:
		return 0, 6, true
	}
	return -infinity, infinity, a.IsIdentity()
}
