package translate

import (
	"cmp"

	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/onnx/internal/modelfile"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const narrowFloats = "Floats of under 16 bits"
	for d, since := range map[domain]int{standard: 10, microsoft: 1} {
		d.define(since, "QuantizeLinear(x scale zero_point?) axis block_size output_dtype precision saturate", quantizeLinear).
			withPacked().except(narrowFloats)
		d.define(since, "DequantizeLinear(x scale zero_point?) axis block_size output_dtype", dequantizeLinear).withPacked().except(narrowFloats)
	}
	standard.defineMany(11, "DynamicQuantizeLinear(x)", func(n *node) []value { return n.Node(fused.OpDynamicQuantize, nil, n.in(0)) })
	standard.define(10, "MatMulInteger(A B a_zero_point? b_zero_point?)", func(n *node) value {
		return n.integerMatMul(n.in(0), n.in(1), n.in(2), n.in(3))
	})
	standard.define(10, "ConvInteger(x w x_zero_point? w_zero_point?) group"+windowAttrs, convInteger).except("Over more than 2 axes")
	standard.define(10, "QLinearMatMul(a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point)", func(n *node) value {
		return n.result(n.matMul(n.operand(0, -2), n.operand(3, -1), false, false), 6)
	})
	standard.define(10, "QLinearConv(x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B?) group"+windowAttrs, func(n *node) value {
		return n.result(n.conv(n.operand(0, 1), n.operand(3, 0), n.quantizedBias(8)), 6)
	})

	const unary, binary = "(X scale zero_point? y_scale y_zero_point?)", "(A a_scale a_zero_point? B b_scale b_zero_point? y_scale y_zero_point?)"
	microsoft.define(1, "QLinearAdd"+binary, func(n *node) value { return n.result(n.Add(n.operand(0, -1), n.operand(3, -1)), 6) })
	microsoft.define(1, "QLinearMul"+binary, func(n *node) value { return n.result(n.Mul(n.operand(0, -1), n.operand(3, -1)), 6) })
	microsoft.define(1, "QLinearSigmoid"+unary, func(n *node) value { return n.result(n.Op("Sigmoid", n.operand(0, -1)), 3) })
	microsoft.define(1, "QLinearLeakyRelu"+unary+" alpha", func(n *node) value {
		return n.result(leakyRelu(n.Builder, n.operand(0, -1), n.floatAttr("alpha", 0.01), 0), 3)
	})
	microsoft.define(1, "QLinearGlobalAveragePool"+unary+" channels_last", func(n *node) value {
		return n.result(n.globalPool("Mean", n.channelsFirstOperand()), 3)
	}).except("channels_last")
	microsoft.define(1, "QLinearAveragePool"+unary+" channels_last ceil_mode count_include_pad"+windowAttrs, func(n *node) value {
		return n.result(n.averagePool(n.channelsFirstOperand()), 3)
	}).except("channels_last")
	microsoft.define(1, "QLinearConcat(y_scale y_zero_point inputs...) axis", quantizedConcat)
	microsoft.define(1, "QGemm(A a_scale a_zero_point B b_scale b_zero_point C? y_scale? y_zero_point?) alpha transA transB", quantizedGemm)
	microsoft.define(1, "MatMulIntegerToFloat(A B a_scale b_scale a_zero_point? b_zero_point? bias?)", func(n *node) value {
		return n.plus(n.scaledSums(n.integerMatMul(n.in(0), n.in(1), n.in(4), n.in(5)), n.in(2), n.in(3)), n.in(6))
	})
	microsoft.define(1, "DynamicQuantizeMatMul(A B b_scale b_zero_point? bias?)", func(n *node) value {
		a := n.Node(fused.OpDynamicQuantize, nil, n.in(0))
		return n.plus(n.scaledSums(n.integerMatMul(a[0], n.in(1), a[2], n.in(3)), a[1], n.in(2)), n.in(4))
	})
	microsoft.define(1, "MatMulNBits(A B scales zero_points? g_idx? bias?) K N accuracy_level bits block_size", blockMatMul).
		except("g_idx; other widths than 4 and 8 bits")
}

// zeroPoint returns an empty constant for one that is left out.
func (n *node) zeroPoint(given value, dtype tensor.DType) value {
	if isGiven(given) {
		return given
	}
	return n.Const(emit.Must(tensor.New(dtype, 0)))
}

func (n *node) quantization() attrs {
	return attrs{"axis": n.intAttr("axis", 1), "block_size": n.intAttr("block_size", 0)}
}

func quantizeLinear(n *node) value {
	packed, isPacked := modelfile.PackedTypes[n.elementAttr("output_dtype")]
	if n.has(2) {
		packed = modelfile.Packed{DType: n.in(2).DType(), Bits: n.scope.types[n.in(2)].bits}
	} else if !isPacked {
		packed.DType = n.dtypeAttr("output_dtype", tensor.Uint8)
	}
	quantization := n.quantization()
	quantization["bits"] = packed.Bits
	y := n.Unfolded(fused.OpQuantize, quantization, n.Cast(n.in(0), tensor.Float32), n.Cast(n.in(1), tensor.Float32), n.zeroPoint(n.in(2), packed.DType))
	n.scope.types[y] = valueType{bits: packed.Bits}
	return y
}

func dequantizeLinear(n *node) value {
	y := n.Unfolded(fused.OpDequantize, n.quantization(), n.in(0), n.in(1), n.zeroPoint(n.in(2), n.in(0).DType()))
	return n.exactly(y, n.dtypeAttr("output_dtype", n.givenDTypes[1]))
}

// operand dequantises an input that is followed by its scale and its zero point. Those may differ along an axis.
func (n *node) operand(first, axis int) value {
	x, scale := n.in(first), n.in(first+1)
	if n.Fact(scale).Rank() > 1 { // They differ by batch too.
		centered := n.Sub(n.Cast(x, tensor.Float32), n.Cast(cmp.Or(n.in(first+2), n.Int(0)), tensor.Float32))
		return n.Mul(centered, scale)
	}
	zero := n.zeroPoint(n.in(first+2), x.DType())
	if n.has(first+2) && n.Len(n.Fact(zero)).Is(1) && !n.Len(n.Fact(scale)).Is(1) {
		zero = n.Op("BroadcastTo", zero, n.Shape(scale))
	}
	return n.Unfolded(fused.OpDequantize, attrs{"axis": axis}, x, scale, zero)
}

// result quantises y by an input that is a scale, and the zero point after it.
func (n *node) result(y value, scale int) value {
	return n.Op(fused.OpQuantize, y, n.in(scale), n.zeroPoint(n.in(scale+1), n.in(0).DType()))
}

// quantizedBias dequantises a bias that has the scale of the sums of the first two operands.
func (n *node) quantizedBias(input int) value {
	if !n.has(input) {
		return value{}
	}
	return n.Unfolded(fused.OpDequantize, attrs{"axis": -1}, n.in(input), n.Mul(n.in(1), n.in(4)), n.zeroPoint(value{}, n.in(input).DType()))
}

func (n *node) channelsFirstOperand() value {
	if n.flag("channels_last") {
		refuse("channels_last")
	}
	return n.operand(0, 1)
}

func quantizedConcat(n *node) value {
	n.needAttr("axis")
	var parts []value
	for first := 2; first < len(n.inputs); first += 3 {
		parts = append(parts, n.operand(first, -1))
	}
	return n.result(n.Concat(n.intAttr("axis", 0), parts...), 0)
}

func quantizedGemm(n *node) value {
	columns := 1
	if n.flag("transB") {
		columns = 0
	}
	product := n.matMul(n.operand(0, 0), n.operand(3, columns), n.flag("transA"), n.flag("transB"))
	y := n.scaledBy(n.plus(product, n.quantizedBias(6)), "alpha")
	if n.has(7) {
		return n.result(y, 7)
	}
	return y
}

func (n *node) integerMatMul(a, b, aZero, bZero value) value {
	return n.asMatrices(a, b, func(a, b value) value {
		return n.Op(fused.OpIntegerMatMul, a, b, n.zeroPoint(aZero, a.DType()), n.zeroPoint(bZero, b.DType()))
	})
}

func (n *node) scaledSums(sums, aScale, bScale value) value {
	return n.Mul(n.Cast(sums, tensor.Float32), n.Mul(aScale, bScale))
}

func convInteger(n *node) value {
	x, weights := n.in(0), n.in(1)
	shape := n.filterShape(weights)
	w := n.windowOf(shape[2:])
	if len(w.size) > 2 {
		refuse("a window over %d axes", len(w.size))
	}
	var filler value
	if n.has(2) {
		filler = n.Scalar(n.in(2))
	}
	return n.channelsLast(x, len(w.size), func(x value) value {
		x, placement := n.placed(n.withChannels(x, shape[1]*n.countAttr("group", 1)), w.planar(), filler)
		placement["dilations"] = allAxes(w.planar().dilations)
		return n.OpWith(fused.OpIntegerConv, placement, x, n.asFilter(weights), n.zeroPoint(n.in(2), x.DType()), n.zeroPoint(n.in(3), weights.DType()))
	})
}

func blockMatMul(n *node) value {
	bits := n.countAttr("bits", 4)
	if bits != 4 && bits != 8 {
		refuse("a width of %d bits", bits)
	}
	if n.has(4) {
		refuse("g_idx")
	}
	depth := n.countAttr("K", 0)
	columns := n.countAttr("N", 0)
	blockSize := n.countAttr("block_size", 0)
	blocks := (depth + blockSize - 1) / blockSize
	zeros := n.zeroPoint(n.in(3), tensor.Float32)
	if zeros.DType() == tensor.Uint8 && bits == 4 { // Each column's are packed, and fill whole bytes.
		pairs := n.ReshapeTo(zeros, columns, -1, 1)
		pairs = n.Concat(2, n.Op("BitwiseAnd", pairs, n.Number(pairs, 15)), n.Op("RightShift", pairs, n.Number(pairs, 4)))
		zeros = n.Slice(n.ReshapeTo(pairs, columns, -1), 1, n.Int(0), n.Int(blocks))
	}
	weights := n.ReshapeTo(n.in(1), columns, blocks, blockSize*bits/8)
	layout := attrs{"bits": bits, "block_size": blockSize, "depth": depth}
	return n.plus(n.OpWith(fused.OpBlockMatMul, layout, n.in(0), weights, n.in(2), n.Cast(zeros, tensor.Float32)), n.in(5))
}
