package translate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/onnx/internal/modelfile"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(1, "Constant() value sparse_value value_float value_floats value_int value_ints value_string value_strings", constant)
	standard.define(9, "ConstantOfShape(shape) value", constantOfShape)
	standard.define(11, "Range(start limit delta) stash_type", numberRange)
	standard.define(9, "EyeLike(input) dtype k", eyeLike).withHalves()
	standard.define(9, "OneHot(indices depth values) axis", oneHot).withHalves()
}

func constant(n *node) value {
	emit.Require(len(n.attributes) == 1, "a constant needs one attribute, not %d", len(n.attributes))
	if message := n.attributes["value"].GetT(); message != nil {
		return n.scope.constant(n.name, message)
	}
	return n.Const(n.tensorAttr(slices.Collect(maps.Keys(n.attributes))[0]))
}

func constantOfShape(n *node) value {
	if _, isPacked := modelfile.PackedTypes[n.attributes["value"].GetT().GetDataType()]; isPacked {
		refuse("a value of under 8 bits")
	}
	element := cmp.Or(n.tensorAttr("value"), tensor.Scalar[float32](0))
	return n.Op("Fill", n.in(0), n.Const(emit.Must(element.Reshape())))
}

func numberRange(n *node) value {
	dtype := n.in(0).DType()
	operands := mapped(n.inputs, n.Scalar)
	if dtype.IsInteger() {
		operands = mapped(operands, n.indices)
	}
	start, limit, delta := operands[0], operands[1], operands[2]
	// TensorFlow's op refuses a limit on the wrong side of the start.
	step, isStepKnown := n.KnownNumber(delta)
	first, isFirstKnown := n.KnownNumber(start)
	switch {
	case step > 0 && isFirstKnown && first <= 0 && n.Fact(limit).Element().IsSize():
	case isStepKnown && step > 0:
		limit = n.Op("Maximum", start, limit)
	default:
		limit = n.Select(n.Op("Greater", delta, n.Number(delta, 0)), n.Op("Maximum", start, limit), n.Op("Minimum", start, limit))
	}
	return n.Cast(n.Op("Range", start, limit, delta), dtype)
}

// diagonals returns column - row for each place in the matrices of x.
func (n *node) diagonals(x value) value {
	return n.Sub(n.Iota(n.Size(x, -1)), n.ExpandDims(n.Iota(n.Size(x, -2)), 1))
}

func eyeLike(n *node) value {
	x := n.OfRank(n.in(0), 2, "the input")
	return n.Cast(n.Op("Equal", n.diagonals(x), n.Int(n.intAttr("k", 0))), n.dtypeAttr("dtype", x.DType()))
}

func oneHot(n *node) value {
	depth := n.Cast(n.Scalar(n.in(1)), tensor.Int64)
	indices := n.fromStart(n.Cast(n.in(0), tensor.Int64), depth)
	axis := n.intAttr("axis", -1)
	if axis != -1 {
		axis = emit.AxisOf(axis, n.Rank(indices)+1)
	}
	depth = n.Assert(depth, n.Op("LessEqual", depth, n.Int(math.MaxInt32)), "the depth is too large")
	return n.OpWith("OneHot", attrs{"axis": axis}, indices, n.Cast(depth, tensor.Int32), n.Element(n.in(2), 1), n.Element(n.in(2), 0))
}
