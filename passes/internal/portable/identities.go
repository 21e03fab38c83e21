package portable

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// maxCopiedEdges bounds the control edges that take the place of one node's.
const maxCopiedEdges = 64

// RemoveIdentities removes nodes that only pass values or order on, and control edges from nodes
// that do nothing.
func RemoveIdentities(_ *rewrite.Context, f *graph.Function) error {
	order, err := f.Order()
	if err != nil {
		return err
	}
	dataflow := rewrite.HasDataflow(f)
	between := betweenEffects(f, order)
	for _, n := range order {
		passesOn := n.Has(opmeta.PassThrough) && !n.IsStateful() || n.Is("NoOp")
		switch {
		case passesOn && slices.ContainsFunc(n.Inputs(), graph.Output.IsRef):
			// It reads a variable at one moment.
		case dataflow && (len(n.ControlInputs()) > 0 || n.NumInputs() > 1 || n.NumInputs() == 1 && rewrite.HasControlEdges(n)):
			// Its edges may carry deadness.
		case passesOn && n.NumInputs() > 1 && between[n.ID()]:
			// It makes each output wait for every input.
		case !canHandOnControls(n):
		case passesOn:
			handOnControls(n)
			n.ReplaceWith(slices.Clone(n.Inputs()), nil)
		case n.Is("Const", graph.OpArg) && rewrite.HasControlEdges(n):
			handOnControls(n)
			for _, source := range slices.Clone(n.ControlInputs()) {
				n.RemoveControlInput(source)
			}
		}
	}
	// A control result that waits for nothing is no effect.
	f.ControlRets = slices.DeleteFunc(f.ControlRets, func(ret *graph.Node) bool {
		idle := len(ret.ControlInputs()) == 0
		if idle {
			f.Remove(ret)
		}
		return idle
	})
	return nil
}

// betweenEffects marks, by ID, the nodes that come after one effect and before another.
func betweenEffects(f *graph.Function, order []*graph.Node) []bool {
	after := make([]bool, f.NumIDs())
	before := make([]bool, f.NumIDs())
	if !slices.ContainsFunc(order, func(n *graph.Node) bool { return n.Has(opmeta.PassThrough) && n.NumInputs() > 1 }) {
		return after
	}
	acts := func(n *graph.Node) bool {
		return rewrite.IsEffect(n) && !n.Is(variableOps...) && !n.Is(graph.OpControlRet)
	}
	for _, n := range order {
		after[n.ID()] = slices.ContainsFunc(rewrite.Predecessors(n), func(source *graph.Node) bool { return acts(source) || after[source.ID()] })
	}
	for _, n := range slices.Backward(order) {
		for _, source := range rewrite.Predecessors(n) {
			before[source.ID()] = before[source.ID()] || before[n.ID()] || acts(n)
		}
		after[n.ID()] = after[n.ID()] && before[n.ID()]
	}
	return after
}

func canHandOnControls(n *graph.Node) bool {
	controls := len(n.ControlInputs())
	if controls+n.NumInputs() > 1 && controls*n.NumUses()+(controls+n.NumInputs())*len(n.ControlUsers()) > maxCopiedEdges {
		return false
	}
	// In a FunctionDef a result cannot wait, and a control result names one node.
	isResult := func(use graph.Use) bool { return use.Node.Is(graph.OpRetval) }
	isControlResult := func(user *graph.Node) bool { return user.Is(graph.OpControlRet) }
	return (controls == 0 || !slices.ContainsFunc(n.Uses(), isResult)) &&
		(controls+n.NumInputs() <= 1 || !slices.ContainsFunc(n.ControlUsers(), isControlResult))
}

// handOnControls makes whatever depends on n wait directly for what n waits for.
func handOnControls(n *graph.Node) {
	if len(n.ControlInputs()) > 0 {
		for _, use := range n.Uses() {
			use.Node.AddControlInputs(n.ControlInputs()...)
		}
	}
	if len(n.ControlUsers()) == 0 {
		return
	}
	sources := slices.DeleteFunc(rewrite.Predecessors(n), func(source *graph.Node) bool {
		return source.Is("Const", graph.OpArg) && len(source.ControlInputs()) == 0
	})
	for _, user := range slices.Clone(n.ControlUsers()) {
		user.RemoveControlInput(n)
		user.AddControlInputs(sources...)
	}
}
