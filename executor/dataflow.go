package executor

import (
	"slices"

	"github.com/kfrt/kfrt/tensor"
)

// guard decides whether a step downstream of a Switch is alive. A dead step leaves its outputs empty.
type guard struct {
	rule rule
	// controls are the tokens of the step's control inputs.
	controls []operand
	// token is the register that tells the step's control users that it was alive.
	token int32
}

type rule uint8

const (
	// needsAll is the rule of ordinary nodes: every data and control input is alive.
	needsAll rule = iota
	// needsAny is the rule of Merge: a data input is alive.
	needsAny
	// needsNone is the rule of ControlTrigger.
	needsNone
)

// aliveToken travels along a control edge that is alive.
var aliveToken = tensor.Scalar(true)

func (g *guard) admits(inputs []operand, registers []*tensor.Tensor) bool {
	if g.rule == needsAll {
		return countDead(inputs, registers) == 0 && countDead(g.controls, registers) == 0
	}
	return g.rule == needsNone || countDead(inputs, registers) < len(inputs)
}

func countDead(operands []operand, registers []*tensor.Tensor) (dead int) {
	for i := range operands {
		if o := &operands[i]; o.access != fixed && registers[o.register] == nil {
			dead++
		}
	}
	return dead
}

func (l *lane) runGuarded(s *step, registers []*tensor.Tensor) error {
	isAlive := s.guard.admits(s.inputs, registers)
	l.discard(s.guard.controls, registers)
	if !isAlive {
		l.discard(s.inputs, registers)
		return nil
	}
	registers[s.guard.token] = aliveToken
	return l.runStep(s, registers)
}

// forward passes on its input, if it has one. It is Enter, Exit, NextIteration, LoopCond, and a Const or a
// NoOp that may be dead.
type forward struct{}

func (forward) perform(l *lane, s *step, registers []*tensor.Tensor) error {
	if len(s.inputs) > 0 {
		l.pool.Release(registers[s.first]) // An Exit can be alive in more than one iteration.
		registers[s.first] = s.inputs[0].take(registers)
	}
	return nil
}

// dereference reads the variable behind a reference, for a user that is not a kernel.
type dereference struct{ dtype tensor.DType }

func (d dereference) perform(l *lane, s *step, registers []*tensor.Tensor) (err error) {
	registers[s.first], err = l.dense(s.inputs[0].take(registers), d.dtype)
	return err
}

// route is Switch and _SwitchN.
type route struct{ selectorType tensor.DType }

func (r route) perform(l *lane, s *step, registers []*tensor.Tensor) error {
	data := s.inputs[0].take(registers)
	way, err := l.choice(s.inputs[1].take(registers), r.selectorType, int(s.end-s.first))
	registers[int(s.first)+way] = data
	return err
}

// merge is Merge. It passes on the first input that is alive, and that input's index.
type merge struct{ indices []*tensor.Tensor }

func newMerge(inputs int) *merge {
	m := &merge{indices: make([]*tensor.Tensor, inputs)}
	for i := range m.indices {
		m.indices[i] = tensor.Scalar(int32(i))
	}
	return m
}

func (m *merge) perform(l *lane, s *step, registers []*tensor.Tensor) error {
	i := slices.IndexFunc(s.inputs, func(o operand) bool { return o.peek(registers) != nil })
	registers[s.first], registers[s.first+1] = s.inputs[i].take(registers), m.indices[i]
	l.discard(s.inputs[i+1:], registers)
	return nil
}

// frame repeats the steps between some Enter nodes and their Exit nodes. It shares its parent's registers.
// An Enter that is not constant is alive in the first iteration only, because its last reader empties it.
type frame struct {
	steps   []step
	carries []carry
	// constants are the registers of the constant Enter nodes, which the steps only borrow.
	constants []int32
}

// carry moves an output of a NextIteration to where the next iteration reads it.
type carry struct{ from, to int32 }

func (f *frame) perform(l *lane, _ *step, registers []*tensor.Tensor) error {
	for goOn := true; goOn; {
		if err := l.run(f.steps, registers); err != nil {
			return err
		}
		goOn = false
		for _, c := range f.carries {
			l.pool.Release(registers[c.to])
			registers[c.to], registers[c.from] = registers[c.from], nil
			goOn = goOn || registers[c.to] != nil
		}
	}
	for _, register := range f.constants {
		l.release(&registers[register])
	}
	return nil
}
