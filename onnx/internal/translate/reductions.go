package translate

import (
	"cmp"

	"github.com/kfrt/kfrt/tensor"
)

// reducer applies one of TensorFlow's reductions along a node's axes.
type reducer func(op string, x value) value

func init() {
	defineReduction := func(name string, apply func(n *node, reduce reducer, x value) value) {
		standard.define(1, "Reduce"+name+"(data axes?) axes keepdims noop_with_empty_axes", func(n *node) value {
			x := n.in(0)
			return n.Cast(apply(n, n.reducer(n.intAttr("keepdims", 1) != 0), x), x.DType())
		})
	}
	for name, forBools := range map[string]string{"Sum": "Sum", "Mean": "Mean", "Prod": "Prod", "Max": "Any", "Min": "All"} {
		defineReduction(name, func(_ *node, reduce reducer, x value) value {
			if x.DType() == tensor.Bool {
				return reduce(forBools, x)
			}
			return reduce(name, x)
		})
	}
	defineReduction("L1", func(n *node, reduce reducer, _ value) value { return reduce("Sum", abs(n)) })
	defineReduction("L2", func(n *node, reduce reducer, x value) value {
		return n.Op("Sqrt", reduce("Sum", n.Op("Square", n.asFloat(x))))
	})
	defineReduction("SumSquare", func(n *node, reduce reducer, x value) value { return reduce("Sum", n.Mul(x, x)) })
	defineReduction("LogSum", func(n *node, reduce reducer, x value) value { return n.Op("Log", reduce("Sum", n.asFloat(x))) })
	defineReduction("LogSumExp", logSumExp)

	standard.define(1, "ArgMax(data) axis keepdims select_last_index", extremeIndex("ArgMax"))
	standard.define(1, "ArgMin(data) axis keepdims select_last_index", extremeIndex("ArgMin"))
	standard.define(11, "CumSum(x axis) exclusive reverse", cumulative("Cumsum"))
	standard.define(26, "CumProd(x axis) exclusive reverse", cumulative("Cumprod"))
	standard.define(29, "LogCumSumExp(X) axis", func(n *node) value {
		return n.Op("CumulativeLogsumexp", n.in(0), n.Int(n.intAttr("axis", 0)))
	})
}

func (n *node) reducer(keepsDims bool) reducer {
	axes := n.intsOrInput("axes", 1)
	if isGiven(axes) {
		axes = n.ReshapeTo(axes, -1)
	}
	switch every := n.Iota(n.RankValue(n.in(0))); {
	case n.flag("noop_with_empty_axes"):
		axes = cmp.Or(axes, n.Ints())
	case n.isEmpty(axes):
		axes = every
	case !n.Fact(axes).Partial().IsFullyKnown():
		isEmpty := n.Cast(n.Op("Equal", n.Size(axes, 0), n.Int(0)), tensor.Int64)
		axes = n.Concat(0, axes, n.Op("Tile", every, n.Vector(isEmpty)))
	}
	return func(op string, x value) value { return n.OpWith(op, attrs{"keep_dims": keepsDims}, x, n.Axes(axes)) }
}

func logSumExp(n *node, reduce reducer, x value) value {
	x = n.asFloat(x)
	largest := n.reducer(true)("Max", x)
	largest = n.Select(n.Op("IsFinite", largest), largest, n.Number(x, 0))
	return n.Add(n.Op("Log", reduce("Sum", n.Op("Exp", n.Sub(x, largest)))), reduce("Sum", largest))
}

func extremeIndex(op string) func(*node) value {
	return func(n *node) value {
		x := n.in(0)
		axis := n.intAttr("axis", 0)
		var index value
		if n.flag("select_last_index") {
			fromEnd := n.Op(op, n.Op("ReverseV2", x, n.Ints(axis)), n.Int(axis))
			index = n.Sub(n.Sub(n.Size(x, axis), n.Int(1)), fromEnd)
		} else {
			index = n.Op(op, x, n.Int(axis))
		}
		if n.intAttr("keepdims", 1) != 0 {
			return n.ExpandDims(index, axis)
		}
		return index
	}
}

func cumulative(op string) func(*node) value {
	return func(n *node) value {
		return n.OpWith(op, attrs{"exclusive": n.flag("exclusive"), "reverse": n.flag("reverse")}, n.in(0), n.Scalar(n.in(1)))
	}
}
