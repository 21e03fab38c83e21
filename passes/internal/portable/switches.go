package portable

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// FoldSwitches removes the side of a TensorFlow 1 conditional that a constant predicate never takes,
// such as the training half of a batch norm.
func FoldSwitches(_ *rewrite.Context, f *graph.Function) error {
	order, err := f.Order()
	if err != nil || !slices.ContainsFunc(order, rewrite.IsSwitch) {
		return err
	}
	d := findDeadness(f, order)
	if len(d.taken) == 0 || slices.ContainsFunc(order, d.isObstacle) {
		return nil
	}
	var dead []*graph.Node
	for _, n := range order {
		if d.dead[n] {
			dead = append(dead, n)
		} else if rewrite.IsMerge(n) {
			d.narrowMerge(n)
		}
	}
	f.Remove(dead...)
	for _, n := range order {
		if _, isDecided := d.taken[n]; isDecided {
			for _, use := range n.Uses() {
				use.Node.SetInput(use.Input, n.Output(0))
			}
			n.AddControlInputs(rewrite.Pivot(n.Input(1)))
			n.Rewrite("Identity", nil, n.Input(0))
		}
	}
	return nil
}

// deadness is what constant predicates settle.
type deadness struct {
	// taken gives the live output of each Switch that is decided.
	taken map[*graph.Node]int
	dead  map[*graph.Node]bool
}

func findDeadness(f *graph.Function, order []*graph.Node) deadness {
	d := deadness{taken: map[*graph.Node]int{}, dead: map[*graph.Node]bool{}}
	framed := rewrite.InLoopFrames(f, order)
	for _, n := range order {
		switch {
		case rewrite.IsMerge(n):
			d.dead[n] = !slices.ContainsFunc(n.Inputs(), func(o graph.Output) bool { return !d.isDead(o) && !rewrite.IsNextIteration(o.Node) })
		case !n.Is("ControlTrigger"):
			d.dead[n] = slices.ContainsFunc(n.Inputs(), d.isDead) ||
				slices.ContainsFunc(n.ControlInputs(), func(source *graph.Node) bool { return d.dead[source] })
		}
		if !n.Is("Switch") || d.dead[n] || framed[n.ID()] {
			continue
		}
		predicate := n.Input(1)
		for predicate.Is("Identity", "Switch") {
			predicate = predicate.Node.Input(0)
		}
		if branch, ok := rewrite.ConstantBranch(predicate); ok {
			d.taken[n] = branch
		}
	}
	return d
}

func (d deadness) isDead(value graph.Output) bool {
	taken, isDecided := d.taken[value.Node]
	return d.dead[value.Node] || isDecided && taken != value.Index
}

// isObstacle reports whether the dead nodes must stay for n's sake: a dead result is an error at run
// time, and a Merge that stays needs its inputs numbered as they were.
func (d deadness) isObstacle(n *graph.Node) bool {
	if n.Is(graph.OpRetval, graph.OpControlRet, "ControlTrigger") {
		return d.dead[n] || slices.ContainsFunc(n.ControlInputs(), func(source *graph.Node) bool { return d.dead[source] })
	}
	if !rewrite.IsMerge(n) || d.dead[n] || !slices.ContainsFunc(n.Inputs(), d.isDead) {
		return false
	}
	live := slices.DeleteFunc(slices.Clone(n.Inputs()), d.isDead)
	return len(live) != 1 || n.Is("RefMerge") || len(n.ControlInputs()) > 0
}

// narrowMerge turns a Merge with one live input among dead ones into an Identity.
func (d deadness) narrowMerge(n *graph.Node) {
	if !slices.ContainsFunc(n.Inputs(), d.isDead) {
		return
	}
	live := slices.IndexFunc(n.Inputs(), func(o graph.Output) bool { return !d.isDead(o) })
	if chosen := n.Output(1); len(chosen.Uses()) > 0 {
		index := n.Graph().AddConst(n.Name()+"/value_index", tensor.Scalar(int32(live)))
		index.AddControlInputs(n)
		chosen.ReplaceUses(index.Output(0))
	}
	n.Rewrite("Identity", nil, n.Input(live))
}
