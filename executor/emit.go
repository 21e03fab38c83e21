package executor

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

// emitter turns the scheduled nodes of one function into steps. Every output has a register of its own. A
// node that may be dead has one more after those, for its token.
type emitter struct {
	*analysis
	units  map[*scope][]*unit
	frames map[*scope]*frame
	// outputs and tickets hold, by node, the register of its first output and of its launched task.
	outputs, tickets []int32
	// isPinned marks the registers that keep their reference after their last reader.
	isPinned []bool
}

func newEmitter(a *analysis) *emitter {
	m := &emitter{
		analysis: a, units: a.units(), frames: map[*scope]*frame{},
		outputs: make([]int32, len(a.byID)), tickets: make([]int32, len(a.byID)),
	}
	m.assignRegisters()
	return m
}

// emit fills in the routine of a function that is not the entry.
func (a *analysis) emit(e *Executor) error {
	m := newEmitter(a)
	steps, err := m.emitScope(a.root)
	if err != nil {
		return err
	}
	a.routine.steps, a.routine.registers = steps, len(m.isPinned)
	planOwnership(a.routine, m.isPinned, a.role, e.options.Tracer != nil)
	return nil
}

func (m *emitter) allocate(count int) int32 {
	m.isPinned = append(m.isPinned, make([]bool, count)...)
	return int32(len(m.isPinned) - count)
}

func (n *node) registerCount() int {
	if n.mayBeDead {
		return n.NumOutputs() + 1
	}
	return n.NumOutputs()
}

func (n *node) isFixed() bool {
	return (n.kind == kindConstant || n.kind == kindPacked) && !n.mayBeDead
}

func (m *emitter) assignRegisters() {
	for i, arg := range m.function.Args {
		m.outputs[arg.ID()] = m.allocate(1)
		m.isPinned[i] = m.role == asCondition || m.passesThrough(i)
	}
	for _, n := range m.nodes {
		if n.kind == kindArgument || n.isFixed() {
			continue
		}
		first := m.allocate(n.registerCount())
		m.outputs[n.ID()] = first
		if n.kind == kindEnter && n.Attr("is_constant").GetB() {
			f := m.frame(n.entered)
			f.constants = append(f.constants, first, first+1)
			m.isPinned[first], m.isPinned[first+1] = true, true
		}
	}
}

func (m *emitter) passesThrough(i int) bool {
	return m.role == asBody && m.function.Rets[i].Input(0).Node == m.function.Args[i]
}

func (m *emitter) frame(s *scope) *frame {
	if m.frames[s] == nil {
		m.frames[s] = new(frame)
	}
	return m.frames[s]
}

func (m *emitter) emitScope(s *scope) (steps []step, err error) {
	slots, err := schedule(m.units[s])
	for i := 0; err == nil && i < len(slots); i++ {
		steps, err = m.emitSlot(steps, slots[i])
	}
	return steps, err
}

func (m *emitter) emitSlot(steps []step, slot slot) (_ []step, err error) {
	if slot.frame == nil {
		return m.emitNode(steps, slot.node, slot.phase), nil
	}
	f := m.frame(slot.frame)
	f.steps, err = m.emitScope(slot.frame)
	return append(steps, step{action: f}), err
}

// emitNode appends the node's steps, if it needs any.
func (m *emitter) emitNode(steps []step, n *node, phase phase) []step {
	if n.kind == kindArgument || n.isFixed() || n.kind == kindNoOp && !n.mayBeDead {
		return steps
	}
	s := step{node: n.Name(), op: n.Op(), first: m.outputs[n.ID()], action: actionOf(n)}
	if phase == joining {
		s.action = join{}
		s.inputs = []operand{{register: m.tickets[n.ID()]}}
	} else {
		steps, s.inputs = m.emitInputs(steps, n)
	}
	outputs := int32(n.NumOutputs())
	switch {
	case n.kind == kindResult:
		if index := int(n.Attr("index").GetI()); !m.passesThrough(index) {
			m.routine.results = append(m.routine.results, result{s.inputs[0], index, n.Input(0).Node.Name()})
		}
		return steps
	case n.kind == kindNextIteration:
		s.first = m.emitCarries(n)
	case phase == launching:
		s.first, outputs = m.allocate(2), 1
		m.tickets[n.ID()] = s.first
		s.action = launchKernel{n.kernel}
	case s.action == nil:
		s.kernel = n.kernel
	}
	s.end = s.first + outputs
	if n.mayBeDead {
		s.guard = m.guardOf(n, phase, s.end)
	}
	return append(steps, s)
}

// emitCarries returns the registers in which the output and the token of a NextIteration wait for the
// end of the iteration.
func (m *emitter) emitCarries(n *node) int32 {
	from := m.allocate(2)
	to := m.outputs[n.ID()]
	f := m.frame(n.scope)
	f.carries = append(f.carries, carry{from, to}, carry{from + 1, to + 1})
	m.isPinned[from], m.isPinned[from+1] = true, true
	return from
}

// emitInputs returns the node's operands, after appending the steps that read variables for it.
func (m *emitter) emitInputs(steps []step, n *node) ([]step, []operand) {
	if n.kind == kindConstant {
		return steps, []operand{constantOperand(n.value)}
	}
	operands := make([]operand, n.NumInputs())
	for i, input := range n.Inputs() {
		switch source := m.byID[input.Node.ID()]; {
		case !source.isFixed():
			operands[i] = operand{register: m.outputs[source.ID()] + int32(input.Index)}
		case n.kind == kindKernel:
			operands[i] = constantOperand(n.constants[i])
		default:
			operands[i] = constantOperand(source.value)
		}
		if n.kind != kindKernel && input.IsRef() && !(graph.Use{Node: n.Node, Input: i}).IsRef() {
			value := m.allocate(2)
			steps = append(steps, step{
				node: n.Name(), op: n.Op(), action: dereference{input.DType()},
				inputs: []operand{operands[i]}, first: value, end: value + 1, guard: &guard{token: value + 1},
			})
			operands[i] = operand{register: value}
		}
	}
	return steps, operands
}

// constantOperand makes the constant plain, so that concurrent calls do not contend for its count.
func constantOperand(value *tensor.Tensor) operand {
	if value != nil && value.References() > 0 {
		value, _ = value.Reshape(value.Shape()...) // cannot fail: the shape is its own
	}
	return operand{constant: value, access: fixed}
}

func (m *emitter) guardOf(n *node, phase phase, token int32) *guard {
	g := &guard{token: token}
	switch {
	case phase == joining:
		return g
	case n.kind == kindMerge:
		g.rule = needsAny
	case n.kind == kindControlTrigger:
		g.rule = needsNone
	}
	for _, control := range n.ControlInputs() {
		if source := m.byID[control.ID()]; source.mayBeDead {
			g.controls = append(g.controls, operand{register: m.outputs[source.ID()] + int32(source.NumOutputs())})
		}
	}
	return g
}

// actionOf returns nil for a kernel.
func actionOf(n *node) action {
	switch n.kind {
	case kindKernel:
		return nil
	case kindCall:
		return &call{callee: n.callees[0]}
	case kindIf:
		return &conditional{predicateType: n.Input(0).DType(), onTrue: n.callees[0], onFalse: n.callees[1]}
	case kindCase:
		return &selection{branches: n.callees}
	case kindWhile:
		return &loop{condition: n.callees[0], body: n.callees[1]}
	case kindSwitch:
		return route{selectorType: n.Input(1).DType()}
	case kindMerge:
		return newMerge(n.NumInputs())
	}
	return forward{}
}
