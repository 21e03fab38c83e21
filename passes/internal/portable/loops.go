package portable

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// isInvariant reports whether the body returns loop variable i as it got it.
func isInvariant(s *rewrite.Functional, i int) bool {
	value := s.Body().Rets[i].Input(0)
	for value.Is("Identity") {
		value = value.Node.Input(0)
	}
	return value.Node == s.Body().Args[i] && !s.Arguments[i].IsRef()
}

func optimizeLoop(s *rewrite.Functional) error {
	forwardInvariants(s)
	if err := hoistInvariants(s); err != nil {
		return err
	}
	hoistProjections(s)
	dropUnusedVariables(s)
	return nil
}

// forwardInvariants lets the outer function read a variable that never changes from before the loop.
func forwardInvariants(s *rewrite.Functional) {
	if s.HasEffects() {
		return // Reading the loop's output is how a node waits for them.
	}
	uses := s.Node.Uses()
	if !slices.ContainsFunc(uses, func(use graph.Use) bool { return !isInvariant(s, use.Source().Index) }) {
		return // The loop may fail or never end, so something must still need it.
	}
	for _, use := range uses {
		if i := use.Source().Index; isInvariant(s, i) {
			use.Node.SetInput(use.Input, s.Arguments[i])
		}
	}
}

// addInvariant makes an outer value a loop variable, and returns it as the body sees it.
func addInvariant(s *rewrite.Functional, value graph.Output) graph.Output {
	const name = "invariant"
	s.Condition().AddArg(name, value.DType())
	arg := s.Body().AddArg(name, value.DType())
	s.Body().AddRet(arg.Name()+"_next", arg.Output(0))
	s.Arguments, s.Outputs = append(s.Arguments, value), append(s.Outputs, -1)
	return arg.Output(0)
}

// copyOut adds a node like one of the body before the loop, with other inputs.
func copyOut(s *rewrite.Functional, n *graph.Node, inputs ...graph.Output) *graph.Node {
	name := s.Node.Name() + "/" + n.Name()
	if value := n.Output(0).Constant(); value != nil {
		return s.Function.AddConst(name, value)
	}
	outer := s.Function.Add(name, n.Op(), n.Attrs(), inputs...)
	outer.DeleteAttr("_class")
	outer.AddControlInputs(s.Node.ControlInputs()...)
	return outer
}

// hoistInvariants computes before the loop what is the same in every iteration. A loop may make no
// iteration, so unless the first is certain, only ops that cannot fail are moved.
func hoistInvariants(s *rewrite.Functional) error {
	body := s.Body()
	facts, order, err := rewrite.NewRewriter(s.Inside(s.ArgumentFacts()), body)
	if err != nil {
		return err
	}
	isCertain, err := runsAtLeastOnce(s)
	if err != nil {
		return err
	}
	outside := map[graph.Output]graph.Output{}
	for i, arg := range body.Args {
		if isInvariant(s, i) {
			outside[arg.Output(0)] = s.Arguments[i]
		}
	}
	varies := func(input graph.Output) bool {
		return outside[input].Node == nil && (input.Constant() == nil || len(input.Node.ControlInputs()) > 0)
	}
	var hoisted []*graph.Node
	for _, n := range order {
		if n.NumInputs() == 0 || !rewrite.IsPure(n) || rewrite.HasControlEdges(n) || slices.ContainsFunc(n.Inputs(), varies) ||
			!rewrite.IsData(n.Output(0).DType()) || !isCertain && !cannotFail(facts, n) {
			continue
		}
		inputs := make([]graph.Output, n.NumInputs())
		for i, input := range n.Inputs() {
			if outside[input].Node == nil {
				outside[input] = copyOut(s, input.Node).Output(0)
			}
			inputs[i] = outside[input]
		}
		for i, output := range copyOut(s, n, inputs...).Outputs() {
			outside[n.Output(i)] = output
		}
		hoisted = append(hoisted, n)
	}
	// Last first, so that only what the rest of the body reads becomes a variable.
	for _, n := range slices.Backward(hoisted) {
		for _, output := range n.Outputs() {
			if len(output.Uses()) > 0 {
				output.ReplaceUses(addInvariant(s, outside[output]))
			}
		}
		body.Remove(n)
	}
	body.RemoveDead()
	return nil
}

// runsAtLeastOnce reports whether the condition folds to true for the first values.
func runsAtLeastOnce(s *rewrite.Functional) (bool, error) {
	probe := s.Condition().Clone()
	for i, input := range s.Arguments {
		if value := input.Constant(); value != nil {
			probe.Args[i].Output(0).ReplaceUses(probe.AddConst("first", value).Output(0))
		}
	}
	if slices.ContainsFunc(probe.Nodes(), rewrite.IsEffect) {
		return false, nil
	}
	err := FoldConstants(s.Context, probe)
	branch, ok := rewrite.ConstantBranch(probe.Rets[0].Input(0))
	return ok && branch != 0, err
}

// cannotFail reports whether a pure node succeeds whatever values its inputs have.
func cannotFail(r *rewrite.Rewriter, n *graph.Node) bool {
	switch {
	case n.Has(opmeta.ReadsShapeOnly):
		return true
	case n.Has(opmeta.View):
		_, ok := r.ViewSource(n.Output(0))
		return ok
	case n.Has(opmeta.Infallible):
		inputs := r.Inputs(n)
		return len(inputs) == 1 || slices.ContainsFunc(inputs, func(largest opmeta.Fact) bool {
			return !slices.ContainsFunc(inputs, func(input opmeta.Fact) bool { return !input.BroadcastsTo(largest) })
		})
	case n.Is("Transpose"):
		_, ok := r.Permutation(n.Output(0))
		return ok
	case n.Is("MatMul"):
		a, b := r.Of(n.Input(0)), r.Of(n.Input(1))
		isPlain := !n.Attr("transpose_a").GetB() && !n.Attr("transpose_b").GetB()
		return isPlain && a.Rank() == 2 && b.Rank() == 2 && a.Dim(1) == b.Dim(0)
	}
	return false
}

// dropUnusedVariables removes the variables on which no output, no effect and no condition depends.
func dropUnusedVariables(s *rewrite.Functional) {
	body, needed := s.Body(), s.UsedResults()
	if !slices.Contains(needed, true) && !s.HasEffects() {
		return
	}
	pending := slices.DeleteFunc(body.Nodes(), func(n *graph.Node) bool { return !rewrite.IsEffect(n) })
	for i, arg := range s.Condition().Args {
		if needed[i] || !arg.IsUnused() || isOrderedBy(s, s.Arguments[i]) {
			pending = append(pending, body.Args[i])
		}
	}
	seen := map[*graph.Node]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		if seen[n] {
			continue
		}
		seen[n] = true
		pending = append(pending, rewrite.Predecessors(n)...)
		if n.Is(graph.OpArg) {
			i := n.Attr("index").GetI()
			needed[i], pending = true, append(pending, body.Rets[i])
		}
	}
	if slices.Contains(needed, true) {
		s.DropResults([]*graph.Function{body}, needed)
		s.DropArguments(needed)
	}
}
