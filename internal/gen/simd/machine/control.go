package machine

import "fmt"

// Cond is a comparison. Integers compare as signed.
type Cond int

// The comparisons. Each is next to its negation.
const (
	Equal Cond = iota
	NotEqual
	Less
	GreaterEqual
	LessEqual
	Greater
)

func (c Cond) negated() Cond { return c ^ 1 }

// Label is a place in a function.
type Label string

// Label returns a new label, with name as a hint to the reader, for [Machine.Mark] to place.
func (m *Machine) Label(name string) Label {
	m.current.labels++
	return Label(fmt.Sprintf("%s%d", name, m.current.labels))
}

// Mark places a label.
func (m *Machine) Mark(l Label) { m.backend.label(l, false) }

// MarkAligned places the label of a hot loop, at the start of a block of instruction fetch.
func (m *Machine) MarkAligned(l Label) { m.backend.label(l, true) }

// Jump goes to l.
func (m *Machine) Jump(l Label) { m.backend.jump(l) }

// Branch goes to l if "a cond b" holds.
func (m *Machine) Branch(a Reg, cond Cond, b Int, l Label) { m.backend.branch(cond, a, b, l) }

// CountDown decrements counter and goes to l if it is still positive.
func (m *Machine) CountDown(counter Reg, l Label) { m.backend.countDown(counter, l) }

// Comment writes a comment into the assembly.
func (m *Machine) Comment(text string) { m.backend.comment(text) }

// If runs body, in a scope of its own, if "a cond b" holds.
func (m *Machine) If(a Reg, cond Cond, b Int, body func()) {
	skip := m.Label("skip")
	m.Branch(a, cond.negated(), b, skip)
	m.Scope(body)
	m.Mark(skip)
}

// While runs body, in a scope of its own, for as long as "a cond b" holds.
func (m *Machine) While(a Reg, cond Cond, b Int, body func()) {
	m.If(a, cond, b, func() {
		loop := m.Label("loop")
		m.Mark(loop)
		m.Scope(body)
		m.Branch(a, cond, b, loop)
	})
}

// Repeat runs body, in a scope of its own, counter times, counting the register down to zero.
// counter must be positive.
func (m *Machine) Repeat(counter Reg, body func()) {
	loop := m.Label("loop")
	m.Mark(loop)
	m.Scope(body)
	m.CountDown(counter, loop)
}

// Step is one turn of a [Machine.Sweep].
type Step struct {
	Width int   // the number of vectors
	Index Reg   // the number of elements before them
	Tail  *Tail // nil, except in the last step
}

// At returns the address of the step's elements in the float32 array that starts at base.
func (s Step) At(base Reg) Mem { return At(base, 0).Indexed(s.Index, floatBytes).Masked(s.Tail) }

// Sweep covers count elements with a loop for each of the widths, which descend, then a loop of
// single vectors, then one masked vector. It holds two general registers, and a Tail in the last step.
func (m *Machine) Sweep(count Int, widths []int, body func(Step)) {
	defer m.scope()()
	index, left, done := m.LoadInt(Imm(0)), m.LoadInt(count), m.Label("swept")
	loop := func(width int) {
		elements := Imm(width * m.Lanes)
		m.While(left, GreaterEqual, elements, func() {
			body(Step{Width: width, Index: index})
			m.AddInt(index, index, elements)
			m.SubInt(left, left, elements)
		})
		m.Branch(left, Equal, Imm(0), done)
	}
	for _, width := range widths {
		if width > 1 {
			loop(width)
		}
	}
	loop(1)
	body(Step{Width: 1, Index: index, Tail: m.Tail(left, 1)})
	m.Mark(done)
}
