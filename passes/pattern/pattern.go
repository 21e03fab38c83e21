// Package pattern finds expressions in a function, for passes that fuse them into one op.
//
// A [Pattern] is written like the expression that it describes. Its captures store the values that they
// meet in variables of the caller's:
//
//	var x graph.Output
//	swish := pattern.Mul(pattern.Capture(&x), pattern.Op("Sigmoid", pattern.Capture(&x)))
//	for _, n := range f.Nodes() {
//		if swish.Matches(n.Output(0)) && pattern.Encloses(n, x) {
//			pattern.Replace(n, "MySwish", nil, x)
//		}
//	}
//
// Because of those variables, a pattern serves one goroutine: make it inside the pass.
package pattern

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// Pattern describes an expression.
type Pattern struct {
	// fits calls then for each way in which value fits, with the captures set, until then accepts one. So a
	// choice that fails later on is taken back.
	fits func(value graph.Output, then func() bool) bool
	// slots lists the variables of the captures.
	slots []*graph.Output
}

// Matches reports whether value fits, and leaves the captures set if so. Those of an alternative that was not
// taken are zero. Nothing fits the output of a node that has been removed.
func (p Pattern) Matches(value graph.Output) bool {
	for _, slot := range p.slots {
		*slot = graph.Output{}
	}
	return value.Node != nil && !value.Node.IsRemoved() && p.fits(value, func() bool { return true })
}

func slotsOf(patterns ...Pattern) (slots []*graph.Output) {
	for _, p := range patterns {
		for _, slot := range p.slots {
			if !slices.Contains(slots, slot) {
				slots = append(slots, slot)
			}
		}
	}
	return slots
}

// Any fits every value.
func Any() Pattern {
	return Pattern{fits: func(value graph.Output, then func() bool) bool { return value.Node != nil && then() }}
}

// Capture fits any value, and stores it. Where the same variable appears again, it fits only that value.
func Capture(slot *graph.Output) Pattern { return Any().As(slot) }

// As also captures the value that p fits.
func (p Pattern) As(slot *graph.Output) Pattern {
	fits := func(value graph.Output, then func() bool) bool {
		if slot.Node != nil {
			return *slot == value && p.fits(value, then)
		}
		*slot = value
		if p.fits(value, then) {
			return true
		}
		*slot = graph.Output{}
		return false
	}
	return Pattern{fits, append(slices.Clip(p.slots), slot)}
}

// Where fits what p fits and test accepts. The test sees p's captures set.
func (p Pattern) Where(test func(graph.Output) bool) Pattern {
	fits := func(value graph.Output, then func() bool) bool {
		return p.fits(value, func() bool { return test(value) && then() })
	}
	return Pattern{fits, p.slots}
}

// Through fits a value if step leads from it to one that fits p. It looks through nodes in a way of the
// caller's.
func Through(step func(graph.Output) (graph.Output, bool), p Pattern) Pattern {
	fits := func(value graph.Output, then func() bool) bool {
		source, ok := step(value)
		return ok && p.fits(source, then)
	}
	return Pattern{fits, p.slots}
}

// AnyOf fits what one of the choices fits, and tries them in order.
func AnyOf(choices ...Pattern) Pattern {
	fits := func(value graph.Output, then func() bool) bool {
		return slices.ContainsFunc(choices, func(p Pattern) bool { return p.fits(value, then) })
	}
	return Pattern{fits, slotsOf(choices...)}
}

// Op fits the first output of a node with this op, whose first inputs fit.
func Op(op string, inputs ...Pattern) Pattern {
	var fitsFrom func(n *graph.Node, i int, then func() bool) bool
	fitsFrom = func(n *graph.Node, i int, then func() bool) bool {
		if i == len(inputs) {
			return then()
		}
		return inputs[i].fits(n.Input(i), func() bool { return fitsFrom(n, i+1, then) })
	}
	fits := func(value graph.Output, then func() bool) bool {
		return value.Is(op) && value.Index == 0 && fitsFrom(value.Node, 0, then)
	}
	return Pattern{fits, slotsOf(inputs...)}
}

// Commuted is [Op] for two inputs in either order.
func Commuted(op string, a, b Pattern) Pattern { return AnyOf(Op(op, a, b), Op(op, b, a)) }

// Add fits a sum, with either of TensorFlow's ops and in either order.
func Add(a, b Pattern) Pattern { return AnyOf(Commuted("AddV2", a, b), Commuted("Add", a, b)) }

// Mul fits a product in either order.
func Mul(a, b Pattern) Pattern { return Commuted("Mul", a, b) }

// Div fits a quotient, with either of TensorFlow's ops.
func Div(a, b Pattern) Pattern { return AnyOf(Op("RealDiv", a, b), Op("Div", a, b)) }

// Number fits a float32 scalar constant with this value.
func Number(want float64) Pattern {
	return Any().Where(func(value graph.Output) bool {
		got, ok := rewrite.ScalarOf(value)
		return ok && got == want
	})
}

// Scalar fits any finite float32 scalar constant, and stores its value.
func Scalar(slot *float64) Pattern {
	return Any().Where(func(value graph.Output) bool {
		got, ok := rewrite.ScalarOf(value)
		if ok {
			*slot = got
		}
		return ok
	})
}
