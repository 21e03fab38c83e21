package passes

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/shapes"
)

func (s *nest) condition() *graph.Function { return s.functions[0] }

func (s *nest) body() *graph.Function { return s.functions[1] }

// isInvariant reports whether the body returns loop variable i as it got it.
func (s *nest) isInvariant(i int) bool {
	value := s.body().Rets[i].Input(0)
	for value.Is("Identity") {
		value = value.Node.Input(0)
	}
	return value.Node == s.body().Args[i] && !s.inputs[i].IsRef()
}

func (s *nest) optimizeLoop() error {
	s.forwardInvariants()
	if err := s.hoistInvariants(); err != nil {
		return err
	}
	s.hoistProjections()
	s.dropUnusedVariables()
	return nil
}

// forwardInvariants lets the outer function read a variable that never changes from before the loop.
func (s *nest) forwardInvariants() {
	if s.hasEffects() {
		return // Reading the loop's output is how a node waits for them.
	}
	uses := s.node.Uses()
	if !slices.ContainsFunc(uses, func(use graph.Use) bool { return !s.isInvariant(use.Source().Index) }) {
		return // The loop may fail or never end, so something must still need it.
	}
	for _, use := range uses {
		if i := use.Source().Index; s.isInvariant(i) {
			use.Node.SetInput(use.Input, s.inputs[i])
		}
	}
}

// addInvariant makes an outer value a loop variable, and returns it as the body sees it.
func (s *nest) addInvariant(value graph.Output) graph.Output {
	const name = "invariant"
	s.condition().AddArg(name, value.DType())
	arg := s.body().AddArg(name, value.DType())
	s.body().AddRet(arg.Name()+"_next", arg.Output(0))
	s.inputs, s.outputs = append(s.inputs, value), append(s.outputs, -1)
	return arg.Output(0)
}

// copyOut adds a node like one of the body before the loop, with other inputs.
func (s *nest) copyOut(n *graph.Node, inputs ...graph.Output) *graph.Node {
	name := s.node.Name() + "/" + n.Name()
	if value := n.Output(0).Constant(); value != nil {
		return s.f.AddConst(name, value)
	}
	outer := s.f.Add(name, n.Op(), n.Attrs(), inputs...)
	outer.DeleteAttr("_class")
	outer.AddControlInputs(s.node.ControlInputs()...)
	return outer
}

// hoistInvariants computes before the loop what is the same in every iteration. A loop may make no
// iteration, so unless the first is certain, only ops that cannot fail are moved.
func (s *nest) hoistInvariants() error {
	body := s.body()
	inner := *s.Context
	inner.args = s.argumentFacts()
	facts, order, err := newRewriter(&inner, body)
	if err != nil {
		return err
	}
	isCertain, err := s.runsAtLeastOnce()
	if err != nil {
		return err
	}
	outside := map[graph.Output]graph.Output{}
	for i, arg := range body.Args {
		if s.isInvariant(i) {
			outside[arg.Output(0)] = s.inputs[i]
		}
	}
	varies := func(input graph.Output) bool {
		return outside[input].Node == nil && (input.Constant() == nil || len(input.Node.ControlInputs()) > 0)
	}
	var hoisted []*graph.Node
	for _, n := range order {
		if n.NumInputs() == 0 || !isPure(n) || hasControlEdges(n) || slices.ContainsFunc(n.Inputs(), varies) ||
			!isData(n.Output(0).DType()) || !isCertain && !facts.cannotFail(n) {
			continue
		}
		inputs := make([]graph.Output, n.NumInputs())
		for i, input := range n.Inputs() {
			if outside[input].Node == nil {
				outside[input] = s.copyOut(input.Node).Output(0)
			}
			inputs[i] = outside[input]
		}
		for i, output := range s.copyOut(n, inputs...).Outputs() {
			outside[n.Output(i)] = output
		}
		hoisted = append(hoisted, n)
	}
	// Last first, so that only what the rest of the body reads becomes a variable.
	for _, n := range slices.Backward(hoisted) {
		for _, output := range n.Outputs() {
			if len(output.Uses()) > 0 {
				output.ReplaceUses(s.addInvariant(outside[output]))
			}
		}
		body.Remove(n)
	}
	body.RemoveDead()
	return nil
}

// runsAtLeastOnce reports whether the condition folds to true for the first values.
func (s *nest) runsAtLeastOnce() (bool, error) {
	probe := s.condition().Clone()
	for i, input := range s.inputs {
		if value := input.Constant(); value != nil {
			probe.Args[i].Output(0).ReplaceUses(probe.AddConst("first", value).Output(0))
		}
	}
	if slices.ContainsFunc(probe.Nodes(), isEffect) {
		return false, nil
	}
	err := foldConstants(s.Context, probe)
	branch, ok := constantBranch(probe.Rets[0].Input(0))
	return ok && branch != 0, err
}

// cannotFail reports whether a pure node succeeds whatever values its inputs have.
func (r *rewriter) cannotFail(n *graph.Node) bool {
	a, b := r.Of(n.Input(0)), r.Of(n.Input(1))
	switch {
	case n.Is("Shape", "Size", "Rank", "Cast"), n.Is(shapes.UnaryOps...):
		return true
	case n.Is(viewOps...):
		_, ok := r.viewSource(n.Output(0))
		return ok
	case n.Is("Transpose"):
		_, ok := r.permutation(n.Output(0))
		return ok
	case n.Is("MatMul"):
		plain := !n.Attr("transpose_a").GetB() && !n.Attr("transpose_b").GetB()
		return plain && a.Rank() == 2 && b.Rank() == 2 && a.Dim(1) == b.Dim(0)
	case n.Is(shapes.BroadcastOps...) && n.NumInputs() == 2 && !n.Is("AddN"):
		// Integers cannot be divided by zero, or raised to a negative power.
		total := n.Input(0).DType().IsFloat() || n.Is("Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum")
		return total && (a.BroadcastsTo(b) || b.BroadcastsTo(a))
	}
	return false
}

// dropUnusedVariables removes the variables on which no output, no effect and no condition depends.
func (s *nest) dropUnusedVariables() {
	body, needed := s.body(), s.usedResults()
	if !slices.Contains(needed, true) && !s.hasEffects() {
		return
	}
	pending := slices.DeleteFunc(body.Nodes(), func(n *graph.Node) bool { return !isEffect(n) })
	for i, arg := range s.condition().Args {
		if needed[i] || !arg.IsUnused() || s.isOrderedBy(s.inputs[i]) {
			pending = append(pending, body.Args[i])
		}
	}
	seen := map[*graph.Node]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		if seen[n] {
			continue
		}
		seen[n], pending = true, append(pending, predecessors(n)...)
		if n.Is(graph.OpArg) {
			i := n.Attr("index").GetI()
			needed[i], pending = true, append(pending, body.Rets[i])
		}
	}
	if slices.Contains(needed, true) {
		s.dropResults([]*graph.Function{body}, needed)
		s.dropArguments(needed)
	}
}
