package graph

import (
	"slices"
	"strconv"
)

// Output is one of the tensors that a node produces. Outputs can be compared and used as map keys.
type Output struct {
	Node  *Node
	Index int
}

// Use is one data input of a node.
type Use struct {
	Node *Node
	// Input is the position among the node's data inputs.
	Input int
}

// Output returns the node's output at an index.
func (n *Node) Output(index int) Output { return Output{n, index} }

// Outputs returns all the node's outputs. See [Node.NumOutputs].
func (n *Node) Outputs() []Output {
	outputs := make([]Output, n.NumOutputs())
	for i := range outputs {
		outputs[i] = Output{n, i}
	}
	return outputs
}

// Inputs returns the data inputs. The slice is the node's own: do not modify it, and do not keep it
// while the node's inputs change.
func (n *Node) Inputs() []Output { return n.inputs }

// NumInputs returns the number of data inputs.
func (n *Node) NumInputs() int { return len(n.inputs) }

// Input returns a data input. If there is none, or n is nil, it returns the zero Output, so that a
// pattern such as n.Input(0).Node.Input(1).Is("Const") needs no checks on the way.
func (n *Node) Input(i int) Output {
	if n == nil || i < 0 || i >= len(n.inputs) {
		return Output{}
	}
	return n.inputs[i]
}

// AddInput appends a data input.
func (n *Node) AddInput(input Output) {
	n.inputs, n.usePositions = append(n.inputs, Output{}), append(n.usePositions, 0)
	n.link(len(n.inputs)-1, input)
}

// SetInput replaces one data input.
func (n *Node) SetInput(i int, input Output) {
	n.unlink(i)
	n.link(i, input)
}

// SetInputs replaces all the data inputs.
func (n *Node) SetInputs(inputs ...Output) {
	for i := range n.inputs {
		n.unlink(i)
	}
	n.inputs = make([]Output, len(inputs))
	n.usePositions = make([]int, len(inputs))
	for i, input := range inputs {
		n.link(i, input)
	}
}

func (n *Node) link(i int, input Output) {
	n.inputs[i], n.usePositions[i] = input, len(input.Node.uses)
	input.Node.uses = append(input.Node.uses, Use{n, i})
}

func (n *Node) unlink(i int) {
	producer, position := n.inputs[i].Node, n.usePositions[i]
	last := producer.uses[len(producer.uses)-1]
	producer.uses[position] = last
	last.Node.usePositions[last.Input] = position
	producer.uses = producer.uses[:len(producer.uses)-1]
}

// Uses returns a snapshot of the uses of all the node's outputs.
func (n *Node) Uses() []Use { return slices.Clone(n.uses) }

// NumUses returns how many data inputs read one of the node's outputs.
func (n *Node) NumUses() int { return len(n.uses) }

// IsUnused reports whether no node reads the node's outputs or waits for it.
func (n *Node) IsUnused() bool { return len(n.uses) == 0 && len(n.controlUsers) == 0 }

// SoleUser returns the one node that depends on n, if it does so through a single data edge, and
// otherwise nil. Such a pair can be fused.
func (n *Node) SoleUser() *Node {
	if n == nil || len(n.uses) != 1 || len(n.controlUsers) != 0 {
		return nil
	}
	return n.uses[0].Node
}

// Source returns the output that the use reads.
func (u Use) Source() Output { return u.Node.inputs[u.Input] }

// Is reports whether the output comes from a node with one of these ops. It is false for the zero Output.
func (o Output) Is(ops ...string) bool { return o.Node.Is(ops...) }

// Uses returns a snapshot of the output's uses.
func (o Output) Uses() []Use {
	return slices.DeleteFunc(o.Node.Uses(), func(u Use) bool { return u.Source() != o })
}

// ReplaceUses makes every use of o read replacement, except the uses by replacement's own node. So
// a node can be put after o by adding it and then replacing o with it.
func (o Output) ReplaceUses(replacement Output) {
	for _, use := range o.Uses() {
		if use.Node != replacement.Node {
			use.Node.SetInput(use.Input, replacement)
		}
	}
}

// String returns the tensor's name, "node:index".
func (o Output) String() string {
	switch {
	case o.Node == nil:
		return "<none>"
	case o.Index >= len(o.Node.symbols):
		return o.Node.name + ":" + strconv.Itoa(o.Index)
	case o.Node.symbols[o.Index] == "":
		return o.Node.name
	}
	return o.Node.name + ":" + o.Node.symbols[o.Index]
}

// ReplaceWith makes the users of each output i of n read outputs[i] instead, makes the nodes that
// waited for n wait for done, and removes n. If done is nil, they stop waiting.
func (n *Node) ReplaceWith(outputs []Output, done *Node) {
	for _, use := range n.Uses() {
		use.Node.SetInput(use.Input, outputs[use.Source().Index])
	}
	if done != nil {
		for _, user := range n.controlUsers {
			user.AddControlInputs(done)
		}
	}
	n.graph.Remove(n)
}

// ControlInputs returns the nodes that must run before this one. The slice is the node's own: do
// not modify it, and do not keep it while control edges change.
func (n *Node) ControlInputs() []*Node { return n.controlInputs }

// ControlUsers returns the nodes that have this one as a control input, on the terms of [Node.ControlInputs].
func (n *Node) ControlUsers() []*Node { return n.controlUsers }

// AddControlInputs makes n wait for other nodes. It skips n itself, and those that n waits for already.
func (n *Node) AddControlInputs(sources ...*Node) {
	for _, source := range sources {
		if source != n && !n.waitsFor(source) {
			n.linkControl(source)
		}
	}
}

// waitsFor searches whichever end of the edge has the shorter list.
func (n *Node) waitsFor(source *Node) bool {
	if len(n.controlInputs) < len(source.controlUsers) {
		return slices.Contains(n.controlInputs, source)
	}
	return slices.Contains(source.controlUsers, n)
}

func (n *Node) linkControl(source *Node) {
	n.controlInputs = append(n.controlInputs, source)
	source.controlUsers = append(source.controlUsers, n)
}

// RemoveControlInput stops n from waiting for source.
func (n *Node) RemoveControlInput(source *Node) {
	n.controlInputs = without(n.controlInputs, source)
	source.controlUsers = without(source.controlUsers, n)
}

func without(nodes []*Node, n *Node) []*Node {
	if i := slices.Index(nodes, n); i >= 0 {
		return slices.Delete(nodes, i, i+1)
	}
	return nodes
}
