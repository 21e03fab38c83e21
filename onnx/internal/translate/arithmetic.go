package translate

import (
	"math"
	"strings"

	"github.com/kfrt/kfrt/tensor"
)

func init() {
	for _, name := range strings.Fields("Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Expm1 Floor Log Log1p Neg Reciprocal Sin Sinh Sqrt Tan") {
		standard.define(6, name+"(X)", as(name))
	}
	standard.define(6, "Abs(X)", abs)
	standard.define(9, "Sign(X)", sign)
	standard.define(9, "Erf(X)", func(n *node) value { return n.Cast(n.Op("Erf", n.asFloat(n.in(0))), n.in(0).DType()) })
	standard.define(11, "Round(X)", as("Rint"))
	standard.define(9, "IsNaN(X)", as("IsNan"))
	standard.define(10, "IsInf(X) detect_negative detect_positive", isInf)

	standard.define(7, "Add(A B)", folding("AddV2"))
	standard.define(7, "Sub(A B)", folding("Sub"))
	standard.define(7, "Mul(A B)", folding("Mul"))
	standard.define(7, "Div(A B)", func(n *node) value {
		operands := n.broadcastInputs()
		return n.Div(operands[0], operands[1])
	})
	standard.define(7, "Pow(X Y)", power)
	standard.define(10, "Mod(A B) fmod", modulo)
	standard.define(6, "Sum(X...)", folding("AddV2"))
	standard.define(6, "Max(X...)", folding("Maximum"))
	standard.define(6, "Min(X...)", folding("Minimum"))
	standard.define(6, "Mean(X...)", func(n *node) value { return n.Div(folding("AddV2")(n), n.Number(n.in(0), float64(len(n.inputs)))) })
	standard.define(6, "Clip(X min? max?) min max", clip)

	standard.define(18, "BitwiseAnd(A B)", as("BitwiseAnd"))
	standard.define(18, "BitwiseOr(A B)", as("BitwiseOr"))
	standard.define(18, "BitwiseXor(A B)", as("BitwiseXor"))
	standard.define(18, "BitwiseNot(X)", as("Invert"))
	standard.define(11, "BitShift(X Y) direction", bitShift)
}

// as translates a node to an op that takes the same inputs.
func as(op string) func(*node) value {
	return func(n *node) value { return n.Op(op, n.inputs...) }
}

// folding combines any number of inputs by a binary op.
func folding(op string) func(*node) value {
	return func(n *node) value {
		operands := n.broadcastInputs()
		result := operands[0]
		for _, x := range operands[1:] {
			result = n.Op(op, result, x)
		}
		return result
	}
}

// broadcastInputs returns inputs that broadcast together. A float constant of one element becomes the scalar that
// the fusions look for, unless it adds to the result's rank.
func (n *node) broadcastInputs() []value {
	rank := 0
	for _, x := range n.inputs {
		if x.Constant() == nil {
			rank = max(rank, n.Fact(x).Rank())
		}
	}
	return mapped(n.inputs, func(x value) value {
		if t := x.Constant(); t != nil && t.DType().IsFloat() && t.Len() == 1 && t.Rank() <= rank {
			return n.Scalar(x)
		}
		return x
	})
}

// asFloat returns integers as float64.
func (n *node) asFloat(x value) value {
	if x.DType().IsFloat() {
		return x
	}
	return n.Cast(x, tensor.Float64)
}

func abs(n *node) value {
	if n.in(0).DType().IsUnsigned() {
		return n.in(0)
	}
	return n.Op("Abs", n.in(0))
}

func sign(n *node) value {
	x := n.in(0)
	if x.DType().IsUnsigned() {
		return n.Op("Minimum", x, n.Number(x, 1))
	}
	return n.Op("Sign", x)
}

func isInf(n *node) value {
	x := n.in(0)
	detectsNegative := n.intAttr("detect_negative", 1) != 0
	detectsPositive := n.intAttr("detect_positive", 1) != 0
	switch {
	case detectsNegative && detectsPositive:
		return n.Op("IsInf", x)
	case detectsNegative:
		return n.Op("Equal", x, n.Number(x, math.Inf(-1)))
	case detectsPositive:
		return n.Op("Equal", x, n.Number(x, math.Inf(1)))
	}
	return n.Op("Fill", n.Shape(x), n.Zero(tensor.Bool))
}

func power(n *node) value {
	operands := n.broadcastInputs()
	base, exponent := operands[0], operands[1]
	if number, ok := n.KnownNumber(exponent); ok && number == 2 && n.Fact(exponent).BroadcastsTo(n.Fact(base)) {
		return n.Op("Square", base)
	}
	if base.DType().IsInteger() && exponent.DType().IsFloat() {
		return n.Cast(n.Op("Pow", n.asFloat(base), n.Cast(exponent, tensor.Float64)), base.DType())
	}
	return n.Op("Pow", base, n.Cast(exponent, base.DType()))
}

func modulo(n *node) value {
	x, y := n.in(0), n.in(1)
	switch {
	case !n.flag("fmod") || x.DType().IsUnsigned():
		return n.Op("FloorMod", x, y)
	case x.DType().IsInteger(): // Mod takes no narrow integers.
		return n.Cast(n.Op("Mod", n.indices(x), n.indices(y)), x.DType())
	}
	return n.Op("Mod", x, y)
}

func clip(n *node) value {
	x := n.in(0)
	for i, bound := range []struct{ name, op string }{{"min", "Maximum"}, {"max", "Minimum"}} {
		if n.has(1 + i) {
			x = n.Op(bound.op, x, n.Scalar(n.in(1+i)))
		} else if n.hasAttr(bound.name) {
			x = n.Op(bound.op, x, n.Number(x, n.floatAttr(bound.name, 0)))
		}
	}
	return x
}

// bitShift shifts every bit out if the count is out of range, where TensorFlow's ops clamp it.
func bitShift(n *node) value {
	x, count := n.in(0), n.in(1)
	n.needAttr("direction")
	last := n.Number(count, float64(8*count.DType().Size()-1))
	isInRange := n.Op("LogicalAnd", n.Op("GreaterEqual", count, n.Number(count, 0)), n.Op("LessEqual", count, last))
	switch {
	case n.choice("direction", "LEFT", "RIGHT") == "LEFT":
		return n.Select(isInRange, n.Op("LeftShift", x, count), n.Number(x, 0))
	case x.DType().IsUnsigned():
		return n.Select(isInRange, n.Op("RightShift", x, count), n.Number(x, 0))
	}
	return n.Op("RightShift", x, n.Select(isInRange, count, last))
}
