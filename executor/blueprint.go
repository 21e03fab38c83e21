package executor

import (
	"slices"

	"github.com/kfrt/kfrt/tensor"
)

// blueprint is the top level of an entry function, before it is decided who owns what. Every way to run the
// function is made from it: whole or for some results, as one list or as streams. They all share the kernels.
type blueprint struct {
	// signature is a routine with no steps.
	signature routine
	// parts is in the serial order.
	parts    []part
	isPinned []bool
	isTraced bool
}

// part is the least that can move to another stream: a node, half of an asynchronous kernel, or a frame with its
// Enter nodes.
type part struct {
	kind    partKind
	steps   []step
	results []result
	// predecessors are earlier parts.
	predecessors []int32
	conduct
	// nanoseconds is an estimate.
	nanoseconds float64
}

type partKind uint8

const (
	partWork partKind = iota
	partArgument
	partLaunch
	partJoin
)

// receive stands for the arrival of an argument, which is already in its register.
type receive struct{}

func (receive) perform(*lane, *step, []*tensor.Tensor) error { return nil }

func (m *emitter) draft(e *Executor) (*blueprint, error) {
	slots, err := schedule(m.units[m.root])
	if err != nil {
		return nil, err
	}
	b := &blueprint{isTraced: e.options.Tracer != nil}
	costs := newCostModel(m.analysis, e.env.Host.Cores() > 1)
	frames := m.conductOfFrames()
	partOf := map[*unit]int32{}
	entering := map[*scope]part{}
	for _, slot := range slots {
		p, n := entering[slot.frame], slot.node
		if n != nil && n.kind == kindEnter {
			p = entering[n.entered]
		}
		if p.steps, err = m.emitSlot(p.steps, slot); err != nil {
			return nil, err
		}
		p.results, m.routine.results = m.routine.results, nil
		for _, source := range slot.predecessors {
			if index, ok := partOf[source]; ok {
				p.predecessors = append(p.predecessors, index)
			}
		}
		switch {
		case n == nil:
			p.conduct = frames[slot.frame]
		case n.kind == kindEnter:
			entering[n.entered] = p
			continue
		case n.kind == kindArgument:
			p.kind = partArgument
			p.steps = []step{{action: receive{}, first: m.outputs[n.ID()], end: m.outputs[n.ID()] + 1}}
		case slot.phase == joining:
			p.kind = partJoin
			p.conduct = n.conduct() &^ mayBlock
			p.predecessors = []int32{partOf[slot.unit]}
		case slot.phase == launching:
			p.kind = partLaunch
		case len(p.steps)+len(p.results)+len(p.predecessors) == 0:
			continue
		default:
			p.conduct = n.conduct()
		}
		p.nanoseconds = costs.of(n, p.conduct)
		slices.Sort(p.predecessors)
		p.predecessors = slices.Compact(p.predecessors)
		partOf[slot.unit] = int32(len(b.parts))
		b.parts = append(b.parts, p)
	}
	b.signature = *m.routine
	b.signature.registers = len(m.isPinned)
	b.isPinned = m.isPinned
	return b, nil
}

// pruned returns the blueprint of some results, and of all effects.
func (b *blueprint) pruned(wanted []bool) *blueprint {
	isNeeded := make([]bool, len(b.parts))
	for i, p := range slices.Backward(b.parts) {
		if p.kind == partArgument || p.conduct&hasEffect != 0 || len(p.results) > 0 && wanted[p.results[0].index] {
			isNeeded[i] = true
		}
		for _, source := range p.predecessors {
			isNeeded[source] = isNeeded[source] || isNeeded[i]
		}
	}
	kept := *b
	kept.parts = nil
	renumbered := make([]int32, len(b.parts))
	for i, p := range b.parts {
		if !isNeeded[i] {
			continue
		}
		p.predecessors = slices.Clone(p.predecessors)
		for j, source := range p.predecessors {
			p.predecessors[j] = renumbered[source]
		}
		renumbered[i] = int32(len(kept.parts))
		kept.parts = append(kept.parts, p)
	}
	return &kept
}

// serial returns the function as one list of steps.
func (b *blueprint) serial() *routine {
	r := b.signature
	for _, p := range b.parts {
		if p.kind != partArgument {
			r.steps = appendCopies(r.steps, p.steps)
			r.results = append(r.results, p.results...)
		}
	}
	planOwnership(&r, b.isPinned, asEntry, b.isTraced)
	return &r
}

// appendCopies appends steps that can be planned without changing the originals.
func appendCopies(copies, steps []step) []step {
	for _, s := range steps {
		s.inputs = slices.Clone(s.inputs)
		if s.guard != nil {
			s.guard = &guard{rule: s.guard.rule, token: s.guard.token, controls: slices.Clone(s.guard.controls)}
		}
		if f, isFrame := s.action.(*frame); isFrame {
			s.action = &frame{steps: appendCopies(nil, f.steps), carries: f.carries, constants: f.constants}
		}
		copies = append(copies, s)
	}
	return copies
}
