package translate

import (
	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(6, "Cast(input) to saturate round_mode", func(n *node) value {
		return n.convert(n.in(0), n.dtypeAttr("to", tensor.Invalid))
	}).withHalves().withPacked().except("To floats of under 16 bits, and integers of under 8")
	standard.define(15, "CastLike(input like) saturate round_mode", castLike).withHalves().withPacked()
	standard.define(26, "BitCast(input) to", bitCast).withHalves()
}

func castLike(n *node) value {
	if bits := n.scope.types[n.in(1)].bits; bits != 0 {
		refuse("a cast to %d-bit integers", bits)
	}
	return n.convert(n.in(0), n.in(1).DType())
}

func (n *node) convert(x value, dtype tensor.DType) value {
	switch from := x.DType(); {
	case n.scope.types[x].bits != 0 && from == dtype:
		return n.Unfolded("Identity", nil, x) // A value of its own, which is not marked as packed.
	case from == dtype:
		return x
	case from == tensor.String && dtype.IsInteger():
		return n.Cast(n.OpWith("StringToNumber", attrs{"out_type": tensor.Int64}, x), dtype)
	case from == tensor.String:
		return n.Cast(n.OpWith("StringToNumber", attrs{"out_type": tensor.Float64}, x), dtype)
	case dtype == tensor.String && from.IsFloat():
		return n.Op(onnxops.FormatFloats, n.Cast(x, tensor.Float64))
	case dtype == tensor.String && from == tensor.Bool:
		return n.Op("AsString", n.Cast(x, tensor.Int32))
	case dtype == tensor.String:
		return n.Op("AsString", x)
	case isHalf(from) && dtype == tensor.Float32:
		return n.widened(x)
	}
	return n.Cast(x, dtype)
}

func bitCast(n *node) value {
	x := n.in(0)
	dtype := n.dtypeAttr("to", tensor.Invalid)
	emit.Require(dtype.IsPlain() && dtype.Size() == x.DType().Size(), "%s and %s differ in size", x.DType(), dtype)
	if x.DType() == tensor.Bool || dtype == tensor.Bool {
		return n.Cast(x, dtype)
	}
	return n.OpWith("Bitcast", attrs{"type": dtype}, x)
}
