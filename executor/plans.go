package executor

import (
	"slices"
	"sync"
)

// maxSelections bounds the sets of results for which a program keeps its pruned forms.
const maxSelections = 32

// subprogram is a program for some results.
type subprogram struct {
	wanted  []bool
	program *Program
}

// plan derives the ways to run the program from its blueprint.
func (p *Program) plan(b *blueprint) {
	p.blueprint = b
	p.entry = b.serial()
	p.selections.Store(new([]subprogram))
	coarse := make(cut, len(b.parts))
	if p.isFinest || p.cores > 1 {
		dependencies := b.dependencies()
		candidate := finestCut(len(b.parts))
		if !p.isFinest {
			candidate = b.cutByCost(dependencies)
		}
		if outlines := candidate.outline(dependencies); p.isFinest || b.isWorthwhile(outlines, p.cores) {
			coarse = candidate
			// A caller that blocks anyway waits for asynchronous kernels best in the serial order.
			if p.isFinest || p.entry.conduct&mayBlock == 0 {
				p.overlapping = b.planStreams(outlines)
			}
		}
	}
	p.asynchronous = sync.OnceValue(func() *streamPlan {
		dependencies := b.dependencies()
		return b.planStreams(b.cutAtEdges(coarse, dependencies).outline(dependencies))
	})
}

// Select returns a program that computes only the results that are marked, and has all the effects. It leaves the other
// results nil, or never available. It shares the kernels, and is remembered.
func (p *Program) Select(wanted []bool) *Program {
	if len(wanted) != len(p.entry.resultTypes) || !slices.Contains(wanted, false) {
		return p
	}
	known := *p.selections.Load()
	for _, s := range known {
		if slices.Equal(s.wanted, wanted) {
			return s.program
		}
	}
	selected := &Program{programTraits: p.programTraits}
	selected.plan(p.blueprint.pruned(wanted))
	// If two calls come here at once, one's work is forgotten and done again.
	known = append(slices.Clip(known[max(len(known)+1-maxSelections, 0):]), subprogram{slices.Clone(wanted), selected})
	p.selections.Store(&known)
	return selected
}
