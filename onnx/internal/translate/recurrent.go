package translate

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/onnx/internal/emit"
)

func init() {
	const inputs = "(X W R B? sequence_lens? initial_h?"
	const shared = " activation_alpha activation_beta activations clip direction hidden_size layout"
	standard.defineMany(7, "RNN"+inputs+")"+shared, recurrent{[]int{0}, 1, []string{"Tanh"}, plainCell}.translate)
	standard.defineMany(7, "GRU"+inputs+") linear_before_reset"+shared, recurrent{[]int{0, 1, 2}, 1, []string{"Sigmoid", "Tanh"}, gruCell}.translate)
	standard.defineMany(7, "LSTM"+inputs+" initial_c? P?) input_forget"+shared,
		recurrent{[]int{0, 2, 3, 1}, 2, []string{"Sigmoid", "Tanh", "Tanh"}, lstmCell}.translate)
}

// The inputs of the recurrent layers.
const (
	sequenceInput = iota
	kernelInput
	recurrentKernelInput
	biasesInput
	lengthsInput
	firstStateInput
	_
	peepholesInput
)

// recurrent is a kind of layer.
type recurrent struct {
	// gates lists the file's gates in Keras's order, which the fused cells have.
	gates       []int
	states      int
	activations []string
	step        func(c cell, projected value, state []value) []value
}

// cell is one direction of a layer, inside its loop.
type cell struct {
	*node
	// weights multiplies the hidden state. The bias that goes with it, and the peepholes, may be left out.
	weights, bias, peepholes value
	activations              []boundActivation
}

type boundActivation struct {
	activation
	values [2]float64
}

// activate applies one of the cell's activations to a gate.
func (c cell) activate(which int, x value) value {
	if c.hasAttr("clip") {
		x = clamp(c.Builder, x, -c.floatAttr("clip", 0), c.floatAttr("clip", 0))
	}
	return c.activations[which].of(c.Builder, x)
}

func (a boundActivation) of(b *emit.Builder, x value) value {
	return a.apply(b, x, a.values[0], a.values[1])
}

// boundActivations hands out the lists of parameters to the activations that take them, in order.
func (n *node) boundActivations(byDefault []string) []boundActivation {
	names := n.textsAttr("activations")
	if names == nil {
		names = byDefault
	}
	emit.Require(len(names) >= len(byDefault), "there must be %d activations, not %d", len(byDefault), len(names))
	lists := [2][]float32{n.floatsAttr("activation_alpha"), n.floatsAttr("activation_beta")}
	return mapped(names, func(name string) (bound boundActivation) {
		for known, a := range activations {
			if strings.EqualFold(name, known) {
				bound.activation = a
			}
		}
		emit.Require(bound.apply != nil, "there is no activation %q", name)
		for i, p := range bound.parameters {
			bound.values[i] = p.byDefault
			if len(lists[i]) > 0 {
				bound.values[i] = float64(lists[i][0])
				lists[i] = lists[i][1:]
			}
		}
		return bound
	})
}

func (r recurrent) translate(n *node) []value {
	directions := []bool{false}
	switch n.choice("direction", "forward", "reverse", "bidirectional") {
	case "reverse":
		directions = []bool{true}
	case "bidirectional":
		directions = []bool{false, true}
	}
	bound := n.boundActivations(slices.Repeat(r.activations, len(directions)))
	// batchAxis is where the batch is in the input and the states.
	batchAxis := 1
	if n.flag("layout") {
		batchAxis = 0
	}
	for _, input := range []int{sequenceInput, firstStateInput, firstStateInput + 1} {
		if n.has(input) {
			n.inputs[input] = n.MoveAxis(n.OfRank(n.in(input), 3, "the input, like each state,"), batchAxis, 1)
		}
	}
	outputs := make([][]value, 1+r.states)
	for direction, isReversed := range directions {
		for i, y := range r.run(n, direction, isReversed, bound[direction*len(r.activations):]) {
			outputs[i] = append(outputs[i], y)
		}
	}
	results := []value{n.MoveAxis(n.OpWith("Pack", attrs{"axis": 1}, outputs[0]...), 2, 2*batchAxis)}
	for _, state := range outputs[1:] {
		results = append(results, n.OpWith("Pack", attrs{"axis": 1 - batchAxis}, state...))
	}
	return results
}

// inKerasOrder reorders the gates along the first axis.
func (r recurrent) inKerasOrder(n *node, x value) value {
	gates := n.Split(x, 0, len(r.gates))
	return n.Concat(0, mapped(r.gates, func(gate int) value { return gates[gate] })...)
}

// run returns the hidden states of one direction, as [time, batch, units], and its last states.
func (r recurrent) run(n *node, direction int, isReversed bool, bound []boundActivation) []value {
	own := func(input int) value {
		if !n.has(input) {
			return value{}
		}
		return n.Gather(n.in(input), n.Int(direction), 0)
	}
	x := n.in(sequenceInput)
	steps, batch := n.Size(x, 0), n.Size(x, 1)
	units := n.Size(n.OfRank(n.in(recurrentKernelInput), 3, "R"), 2)
	lengths := n.in(lengthsInput)
	inOrder := func(x value) value {
		switch {
		case !isReversed:
			return x
		case isGiven(lengths):
			return n.OpWith("ReverseSequence", attrs{"seq_dim": 0, "batch_dim": 1}, x, lengths)
		}
		return n.reversed(x)
	}
	projected := n.matMul(inOrder(x), r.inKerasOrder(n, own(kernelInput)), false, true)
	var lateBias value
	if n.has(biasesInput) {
		biases := mapped(n.Split(own(biasesInput), 0, 2), func(bias value) value { return r.inKerasOrder(n, bias) })
		if n.flag("linear_before_reset") {
			lateBias = biases[1]
			projected = n.Add(projected, biases[0])
		} else {
			projected = n.Add(projected, n.Add(biases[0], biases[1]))
		}
	}
	weights := n.Transpose(r.inKerasOrder(n, own(recurrentKernelInput)), 1, 0)
	peepholes := own(peepholesInput)
	state := make([]value, r.states)
	for i := range state {
		state[i] = n.Fill(n.Number(x, 0), batch, units)
		if n.has(firstStateInput + i) {
			state[i] = n.Reshape(own(firstStateInput+i), batch, units)
		}
	}
	state, hidden := n.repeat(loop{limit: steps, state: state, stacks: 1, step: func(n *node, at iteration) iteration {
		c := cell{n, n.scope.capture(weights), n.scope.capture(lateBias), n.scope.capture(peepholes), bound}
		next := r.step(c, n.Gather(n.scope.capture(projected), at.index, 0), at.state)
		output := next[0]
		if isGiven(lengths) {
			isInside := n.ExpandDims(n.Op("Less", at.index, n.indices(n.scope.capture(lengths))), 1)
			output = n.Select(isInside, output, n.Number(output, 0))
			for i := range next {
				next[i] = n.Select(isInside, next[i], at.state[i])
			}
		}
		return iteration{state: next, stacked: []value{output}}
	}})
	return append([]value{inOrder(n.Reshape(hidden[0], steps, batch, units))}, state...)
}

func plainCell(c cell, projected value, state []value) []value {
	return []value{c.activate(0, c.Add(c.Op("MatMul", state[0], c.weights), projected))}
}

func gruCell(c cell, projected value, state []value) []value {
	const update, reset, candidate = 0, 1, 2
	hidden := state[0]
	x := c.Split(projected, 1, 3)
	h := c.Split(c.plus(c.Op("MatMul", hidden, c.weights), c.bias), 1, 3)
	kept := c.activate(0, c.Add(x[update], h[update]))
	resets := c.activate(0, c.Add(x[reset], h[reset]))
	recalled := c.Mul(resets, h[candidate])
	if !c.flag("linear_before_reset") {
		recalled = c.Op("MatMul", c.Mul(resets, hidden), c.Split(c.weights, 1, 3)[candidate])
	}
	fresh := c.activate(1, c.Add(x[candidate], recalled))
	return []value{c.Add(c.Mul(kept, hidden), c.Mul(c.Sub(c.Number(kept, 1), kept), fresh))}
}

func lstmCell(c cell, projected value, state []value) []value {
	const input, forget, candidate, output = 0, 1, 2, 3
	const inputPeephole, outputPeephole, forgetPeephole = 0, 1, 2
	gates := c.Split(c.Add(c.Op("MatMul", state[0], c.weights), projected), 1, 4)
	gate := func(index, peephole int, carry value) value {
		if isGiven(c.peepholes) {
			return c.activate(0, c.Add(gates[index], c.Mul(carry, c.Split(c.peepholes, 0, 3)[peephole])))
		}
		return c.activate(0, gates[index])
	}
	admitted := gate(input, inputPeephole, state[1])
	kept := gate(forget, forgetPeephole, state[1])
	if c.flag("input_forget") {
		kept = c.Sub(c.Number(admitted, 1), admitted)
	}
	carry := c.Add(c.Mul(kept, state[1]), c.Mul(admitted, c.activate(1, gates[candidate])))
	return []value{c.Mul(gate(output, outputPeephole, carry), c.activations[2].of(c.Builder, carry)), carry}
}
