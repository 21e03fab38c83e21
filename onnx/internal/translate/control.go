package translate

import (
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.defineMany(1, "If(cond) then_branch else_branch", conditional).withHalves()
	standard.defineMany(1, "Loop(M? cond? state?...) body", countedLoop).withContainers()
	standard.defineMany(8, "Scan(inputs?...) body num_scan_inputs directions scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
		scan).withHalves().except("sequence_lens of version 8")
}

// inlineGraph translates one of the node's subgraphs where the node is.
func (n *node) inlineGraph(attribute string, inputs ...value) []value {
	return n.scope.inner(n.Builder).runGraph(n.graphAttr(attribute), inputs...)
}

// conditional translates only the branch that is taken, if that is known. The other need not suit the shapes.
func conditional(n *node) []value {
	then := func(n *node) []value { return n.inlineGraph("then_branch") }
	otherwise := func(n *node) []value { return n.inlineGraph("else_branch") }
	emit.Require(n.in(0).DType() == tensor.Bool, "the condition must be bool, not %s", n.in(0).DType())
	switch truth, isKnown := n.KnownNumber(n.in(0)); {
	case !isKnown:
		return n.branch(n.Scalar(n.in(0)), then, otherwise)
	case truth != 0:
		return then(n)
	}
	return otherwise(n)
}

func countedLoop(n *node) []value {
	l := loop{state: n.inputs[min(2, len(n.inputs)):], goesOn: n.Const(tensor.Scalar(true))}
	emit.Require(!slices.Contains(l.state, value{}), "a first value is missing")
	if n.has(0) {
		l.limit = n.Scalar(n.in(0))
	}
	if n.has(1) {
		l.goesOn = n.Scalar(n.in(1))
	}
	l.stacks = len(n.graphAttr("body").GetOutput()) - 1 - len(l.state)
	emit.Require(l.stacks >= 0, "the body has too few outputs for %d variables", len(l.state))
	// isBare marks the variables that enter a step as optionals, and leave it as their elements.
	isBare := make([]bool, len(l.state))
	l.step = func(n *node, at iteration) iteration {
		outputs := n.inlineGraph("body", append([]value{at.index, at.goesOn}, at.state...)...)
		state := outputs[1:][:len(at.state)]
		for i, x := range state {
			isBare[i] = n.scope.types[at.state[i]].isOptional && !n.scope.types[x].isOptional
			if isBare[i] {
				state[i] = n.optionalOf(x)
			}
		}
		return iteration{goesOn: n.Scalar(outputs[0]), state: state, stacked: outputs[1+len(state):]}
	}
	state, stacked := n.repeat(l)
	for i, x := range state {
		if isBare[i] {
			state[i] = n.elementOf(x)
		}
	}
	return slices.Concat(state, stacked)
}

func scan(n *node) []value {
	inputs := n.inputs
	if n.version == 8 && len(inputs) > 0 {
		if n.has(0) {
			refuse("sequence_lens")
		}
		inputs = inputs[1:]
	}
	emit.Require(len(inputs) >= n.countAttr("num_scan_inputs", 0) && !slices.Contains(inputs, value{}), "an input is missing")
	if n.version > 8 {
		return n.scanOne(inputs, "scan_input_directions")
	}
	// In version 8 the inputs are batches, each of whose members is scanned.
	_, outputs := n.repeat(loop{
		limit: n.Size(inputs[0], 0), stacks: len(n.graphAttr("body").GetOutput()),
		step: func(n *node, at iteration) iteration {
			return iteration{stacked: n.scanOne(n.slicesAt(inputs, at.index), "directions")}
		},
	})
	return outputs
}

// slicesAt returns x[index] for some tensors of the enclosing function.
func (n *node) slicesAt(tensors []value, index value) []value {
	return mapped(tensors, func(x value) value {
		if !isGiven(x) {
			return x
		}
		return n.Gather(n.scope.capture(x), index, 0)
	})
}

func (n *node) scanOne(inputs []value, directions string) []value {
	states := len(inputs) - n.countAttr("num_scan_inputs", 0)
	stacks := len(n.graphAttr("body").GetOutput()) - states
	emit.Require(stacks >= 0, "the body has too few outputs for %d variables", states)
	setting := func(name string, i int) int {
		list := n.intsAttr(name)
		if list == nil {
			return 0
		}
		emit.Require(i < len(list), "attribute %q has too few values", name)
		return list[i]
	}
	scanned := slices.Clone(inputs[states:])
	for i, x := range scanned {
		x = n.MoveAxis(x, setting("scan_input_axes", i), 0)
		if setting(directions, i) != 0 {
			x = n.reversed(x)
		}
		if i > 0 {
			x = n.Assert(x, n.Op("Equal", n.Size(x, 0), n.Size(scanned[0], 0)), "the scanned inputs differ in length")
		}
		scanned[i] = x
	}
	state, stacked := n.repeat(loop{
		limit: n.Size(scanned[0], 0), state: inputs[:states], stacks: stacks,
		step: func(n *node, at iteration) iteration {
			outputs := n.inlineGraph("body", slices.Concat(at.state, n.slicesAt(scanned, at.index))...)
			return iteration{state: outputs[:states], stacked: outputs[states:]}
		},
	})
	for i, y := range stacked {
		if setting("scan_output_directions", i) != 0 {
			y = n.reversed(y)
		}
		stacked[i] = n.MoveAxis(y, 0, setting("scan_output_axes", i))
	}
	return slices.Concat(state, stacked)
}

func (n *node) reversed(x value) value { return n.Op("ReverseV2", x, n.Ints(0)) }
