package fused

import (
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/opmeta"
)

// The ops to which a front end translates a quantised model. An integer q stands for (q - zero point) * scale.
//
// A front end says what the model means, and leaves speed to the passes, which look through these ops:
//
//   - A pair of quantise and dequantise nodes is OpQuantize and OpDequantize, around ordinary float32 ops.
//     Weights are OpDequantize of constants. Convert 16-bit scales to float32, and hold 4-bit values one to a byte.
//   - An op on quantised operands that gives a quantised result, such as ONNX's QLinearConv, QLinearMatMul or
//     QLinearAdd, is OpDequantize of each operand, the float32 op, and OpQuantize.
//   - A product that gives its raw sums is OpIntegerMatMul or OpIntegerConv. Any Cast and Mul follow as they are.
//   - A product of floats with weights in blocks, such as MatMulNBits, is OpBlockMatMul.
//
// A zero point that the model leaves out is an empty constant.
const (
	// OpQuantize is round(x / scale) + zero point. It rounds half to even, saturates, and makes NaN the lowest
	// value. Its attributes are a [Quantization], and T is the integers' dtype.
	OpQuantize = "_KfrtQuantize"
	// OpDequantize is (x - zero point) * scale. Its attributes are a [Quantization].
	OpDequantize = "_KfrtDequantize"
	// OpDynamicQuantize is OpQuantize to uint8 over the range of x, widened to include 0. It also gives the scale
	// and the zero point, as scalars. The scale of a range that holds only 0 is 1.
	OpDynamicQuantize = "_KfrtDynamicQuantize"
	// OpIntegerMatMul is (a - a's zero point)·(b - b's zero point) in int32, which wraps. Both have rank 2 or more,
	// and their batches broadcast. A zero point is one value, a vector with one for each row of a or column of b, or
	// a tensor of its operand's rank that broadcasts to it.
	OpIntegerMatMul = "_KfrtIntegerMatMul"
	// OpIntegerConv is the same for Conv2D of channels-last images, with its filter layout and its groups. Padding
	// stands for 0. The input has one zero point, and the filter one, or one for each output channel. Its
	// attributes are an [IntegerConv].
	OpIntegerConv = "_KfrtIntegerConv2D"
	// OpBlockMatMul multiplies float32 [..., depth] by weights that are quantised in blocks along the depth, and
	// gives [..., columns]. Its attributes are a [BlockMatMul].
	OpBlockMatMul = "_KfrtBlockMatMul"
)

// The inputs of [OpQuantize] and [OpDequantize] after [DataInput]. The zero point is empty, or as long as the scale.
const (
	StepInput = 1 + iota
	ZeroPointInput
)

// Quantization says which elements share a scale. A scale of one element serves them all.
type Quantization struct {
	// Axis is the one along which scales differ. It may count from the end.
	Axis int `attr:"axis"`
	// BlockSize is 0 for a vector of scales, with one for each position along Axis. Otherwise the scales have the
	// shape of the data, but along Axis, where one serves that many positions.
	BlockSize int `attr:"block_size"`
	// Bits, unless 0, makes [OpQuantize] saturate as an integer of so few bits does.
	Bits int `attr:"bits"`
}

// The inputs of [OpIntegerMatMul] and [OpIntegerConv] after [DataInput] and [WeightsInput].
const (
	DataZeroInput = WeightsInput + 1 + iota
	WeightsZeroInput
)

// IntegerConv describes a convolution of integers.
type IntegerConv struct {
	Window window.Spec `attr:"window"`
}

// The inputs of [OpBlockMatMul] after [DataInput] and [WeightsInput]. Both are float32, with columns × blocks
// elements in that order. Empty zero points are all half the range: 8, or 128.
const (
	BlockScalesInput = WeightsInput + 1 + iota
	BlockZerosInput
)

// BlockMatMul describes weights of shape [columns, blocks, bytes of a block], which are unsigned. Of two 4-bit
// weights in a byte the first is the low half. The last block may reach past the depth.
type BlockMatMul struct {
	// Bits is 4 or 8.
	Bits int `attr:"bits"`
	// BlockSize counts the weights of a block, which fill whole bytes.
	BlockSize int `attr:"block_size"`
	Depth     int `attr:"depth"`
}

func init() {
	const roundingCost = 8
	linear := []string{"T: {int8, uint8, int16, uint16, int32}", "axis: int = -1", "block_size: int >= 0 = 0", "bits: int >= 0 = 0"}
	opmeta.Register(opmeta.Op(OpQuantize).Input("x: float", "scale: float", "zero_point: T").Output("y: T").Attr(linear...).
		SameShapeAs(DataInput).CostPerElement(roundingCost))
	opmeta.Register(opmeta.Op(OpDequantize).Input("x: T", "scale: float", "zero_point: T").Output("y: float").Attr(linear...).
		SameShapeAs(DataInput))
	likeData := func(c *opmeta.ShapeContext) opmeta.Fact { return c.Input(DataInput).Shape() }
	scalar := func(*opmeta.ShapeContext) opmeta.Fact { return opmeta.Shaped() }
	opmeta.Register(opmeta.Op(OpDynamicQuantize).Input("x: float").Output("y: uint8", "scale: float", "zero_point: uint8").
		Shape(likeData, scalar, scalar).CostPerElement(roundingCost))
	opmeta.Register(integerOp(OpIntegerMatMul).Shape(integerMatMulShape).Cost(lastAxisCost))
	opmeta.Register(integerOp(OpIntegerConv).Attr(window.PlanarAttrs...).Shape(Planar.Shape).Cost(Planar.Cost))
	opmeta.Register(opmeta.Op(OpBlockMatMul).Input("a: float", "b: uint8", "scales: float", "zero_points: float").Output("product: float").
		Attr("bits: int", "block_size: int >= 1", "depth: int >= 0").Shape(blockMatMulShape).Cost(lastAxisCost))
}

func integerOp(name string) *opmeta.Builder {
	return opmeta.Op(name).Input("a: Ta", "b: Tb", "a_zero_point: Ta", "b_zero_point: Tb").Output("sums: int32").
		Attr("Ta: {int8, uint8}", "Tb: {int8, uint8}")
}

func integerMatMulShape(c *opmeta.ShapeContext) opmeta.Fact {
	a := c.Input(DataInput)
	b := c.Input(WeightsInput)
	return c.Broadcast(a.Splice(-2, 2), b.Splice(-2, 2)).Splice(-1, 0, a.Dim(-2), b.Dim(-1))
}

func blockMatMulShape(c *opmeta.ShapeContext) opmeta.Fact {
	return c.Input(DataInput).Splice(-1, 1, c.Input(WeightsInput).Dim(0))
}

// lastAxisCost is that of a product which sums over the data's last axis.
func lastAxisCost(c *opmeta.CostContext) opmeta.Cost {
	return opmeta.Cost{Operations: 2 * c.Inputs[DataInput].Dim(-1) * c.Outputs[0].Len(), Bytes: c.Traffic()}
}
