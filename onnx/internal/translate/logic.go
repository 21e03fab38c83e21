package translate

import (
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(1, "Not(X)", as("LogicalNot"))
	standard.define(7, "And(A B)", as("LogicalAnd"))
	standard.define(7, "Or(A B)", as("LogicalOr"))
	standard.define(7, "Xor(A B)", as("NotEqual"))
	standard.define(7, "Equal(A B)", equal)
	standard.define(7, "Less(A B)", as("Less"))
	standard.define(7, "Greater(A B)", as("Greater"))
	standard.define(12, "LessOrEqual(A B)", as("LessEqual"))
	standard.define(12, "GreaterOrEqual(A B)", as("GreaterEqual"))
	standard.define(9, "Where(condition X Y)", where)
}

// equal settles comparisons of sizes where it can. PyTorch's exporter looks for -1 in each shape that it expands
// to, and nothing would be known of the results otherwise.
func equal(n *node) value {
	left, right := n.Fact(n.in(0)), n.Fact(n.in(1))
	if left.Values == nil || right.Values == nil || !right.BroadcastsTo(left) {
		return n.Op("Equal", n.inputs...)
	}
	isNegative := func(d opmeta.Dim) bool {
		number, ok := d.Value()
		return ok && number < 0
	}
	answers := make([]bool, len(left.Values))
	for i, x := range left.Values {
		y := right.Values[i%len(right.Values)]
		_, isXKnown := x.Value()
		_, isYKnown := y.Value()
		isSettled := isXKnown && isYKnown || x.IsSize() && (x == y || isNegative(y))
		if !isSettled {
			return n.Op("Equal", n.inputs...)
		}
		answers[i] = x == y
	}
	return n.Const(emit.Must(tensor.FromSlice(answers, left.Partial().Dims...)))
}

// where picks the elements of a shape one by one, so that what is known of each is kept.
func where(n *node) value {
	condition, x, y := n.in(0), n.in(1), n.in(2)
	choices := condition.Constant()
	isShape := func(v value) bool {
		return v.DType() == tensor.Int64 && n.Fact(v).Values != nil && n.Fact(v).SameShape(n.Fact(condition))
	}
	if choices == nil || choices.DType() != tensor.Bool || choices.Rank() != 1 || !isShape(x) || !isShape(y) {
		return n.Op("SelectV2", n.broadcastInputs()...)
	}
	var picked []value
	for i, takesX := range tensor.Flat[bool](choices) {
		source := y
		if takesX {
			source = x
		}
		picked = append(picked, n.Element(source, i))
	}
	return n.Vector(picked...)
}
