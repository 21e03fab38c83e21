package passes

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

// pattern describes an expression. It calls then for each way in which value fits, with its
// captures set, until then accepts one. So a choice that fails later on is taken back.
type pattern func(value graph.Output, then func() bool) bool

// matches reports whether value fits, and leaves the captures set if so.
func (p pattern) matches(value graph.Output) bool { return p(value, func() bool { return true }) }

// capture fits any value and stores it. Where it appears again, it fits only that value.
func capture(slot *graph.Output) pattern {
	return func(value graph.Output, then func() bool) bool {
		if slot.Node != nil {
			return *slot == value && then()
		}
		if *slot = value; value.Node != nil && then() {
			return true
		}
		*slot = graph.Output{}
		return false
	}
}

// as also captures the value that p fits.
func (p pattern) as(slot *graph.Output) pattern {
	return func(value graph.Output, then func() bool) bool {
		return capture(slot)(value, func() bool { return p(value, then) })
	}
}

// where fits what p fits and test accepts.
func (p pattern) where(test func(graph.Output) bool) pattern {
	return func(value graph.Output, then func() bool) bool {
		return p(value, func() bool { return test(value) && then() })
	}
}

func anyOf(choices ...pattern) pattern {
	return func(value graph.Output, then func() bool) bool {
		return slices.ContainsFunc(choices, func(p pattern) bool { return p(value, then) })
	}
}

// applied fits the first output of an op whose first inputs fit.
func applied(op string, inputs ...pattern) pattern {
	var from func(n *graph.Node, i int, then func() bool) bool
	from = func(n *graph.Node, i int, then func() bool) bool {
		if i == len(inputs) {
			return then()
		}
		return inputs[i](n.Input(i), func() bool { return from(n, i+1, then) })
	}
	return func(value graph.Output, then func() bool) bool {
		return value.Is(op) && value.Index == 0 && from(value.Node, 0, then)
	}
}

// commuted is applied for two inputs in either order.
func commuted(op string, a, b pattern) pattern { return anyOf(applied(op, a, b), applied(op, b, a)) }

func plus(a, b pattern) pattern { return anyOf(commuted("AddV2", a, b), commuted("Add", a, b)) }

func times(a, b pattern) pattern { return commuted("Mul", a, b) }

func over(a, b pattern) pattern { return anyOf(applied("RealDiv", a, b), applied("Div", a, b)) }

// number fits a scalar constant with this value.
func number(want float64) pattern {
	return func(value graph.Output, then func() bool) bool {
		got, ok := scalarOf(value)
		return ok && got == want && then()
	}
}

// scalar captures any finite scalar constant.
func scalar(slot *float64) pattern {
	return func(value graph.Output, then func() bool) bool {
		got, ok := scalarOf(value)
		if ok {
			*slot = got
		}
		return ok && then()
	}
}

// scalarOf returns the value of a finite float32 constant of rank 0.
func scalarOf(value graph.Output) (float64, bool) {
	elements := floatsOf(value)
	if len(elements) != 1 || value.Constant().Rank() != 0 {
		return 0, false
	}
	return float64(elements[0]), isFinite(float64(elements[0]))
}

// isFinite reports whether x is a number that a float32 can hold.
func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat32 }

// floatsOf returns the elements of a float32 constant, and nil for anything else.
func floatsOf(value graph.Output) []float32 {
	if t := value.Constant(); t != nil && t.DType() == tensor.Float32 {
		return tensor.Flat[float32](t)
	}
	return nil
}

func isFloat32(value graph.Output) bool { return value.DType() == tensor.Float32 }

// isPrivate reports whether one data edge is all that depends on the node of a value.
func isPrivate(value graph.Output) bool { return value.Node.SoleUser() != nil }

// encloses reports whether the float32 nodes between root and the inputs of its pattern serve root
// alone. If another node needed one of them, fusing would compute it twice.
func encloses(root *graph.Node, inputs ...graph.Output) bool {
	inside := []*graph.Node{root}
	for i := 0; i < len(inside); i++ {
		for _, input := range inside[i].Inputs() {
			if !input.Is("Const", "Fill") && isFloat32(input) && !slices.Contains(inputs, input) && !slices.Contains(inside, input.Node) {
				inside = append(inside, input.Node)
			}
		}
	}
	return !slices.ContainsFunc(inside[1:], func(n *graph.Node) bool {
		return len(n.ControlUsers()) > 0 || n.NumUses() > 2*len(inside) ||
			slices.ContainsFunc(n.Uses(), func(use graph.Use) bool { return !slices.Contains(inside, use.Node) })
	})
}
