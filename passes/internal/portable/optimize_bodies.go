package portable

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// maxBranchRounds bounds how often choosing branches can reveal further constant predicates.
const maxBranchRounds = 8

// ChooseBranches replaces each conditional whose predicate is constant by the branch that it takes.
func ChooseBranches(c *rewrite.Context, f *graph.Function) error {
	for range maxBranchRounds {
		changed := false
		for _, n := range f.Nodes() {
			changed = rewrite.IsConditional(n) && chooseBranch(c, n) || changed
		}
		if !changed {
			break
		}
		if err := c.RunOn(f, "simplify", c.Args); err != nil {
			return err
		}
	}
	return nil
}

func chooseBranch(c *rewrite.Context, n *graph.Node) bool {
	branches := rewrite.NestedFunctions(n)
	index, ok := rewrite.ConstantBranch(n.Input(0))
	// The last branch is an If's for any true value, and a Case's for any index out of range.
	if index < 0 || index >= len(branches) {
		index = len(branches) - 1
	}
	if !ok {
		return false
	}
	callee := c.Calls.Find(branches[index])
	if !c.MayCopy(callee) {
		return false
	}
	n.AddControlInputs(n.Input(0).Node)
	n.Rewrite("StatefulPartitionedCall", rewrite.AttrsOf("f", branches[index], "Tin", n.Attr("Tin"), "Tout", n.Attr("Tout")), n.Inputs()[1:]...)
	return true
}

// OptimizeBodies gives each conditional and loop functions of its own, optimised for its inputs.
func OptimizeBodies(c *rewrite.Context, f *graph.Function) error {
	if !slices.ContainsFunc(f.Nodes(), rewrite.IsFunctional) {
		return nil
	}
	// Where values can be dead, a node's inputs and outputs say more than their values do.
	reshapes := !rewrite.HasDataflow(f)
	if err := rewrite.AtEachFunctional(func(s *rewrite.Functional) error { return optimizeFunctional(s, reshapes) })(c, f); err != nil {
		return err
	}
	for _, n := range f.Nodes() {
		if reshapes && rewrite.IsFunctional(n) && !n.IsStateful() {
			rewrite.ReleaseWaiters(n)
		}
	}
	return c.RunOn(f, "simplify", c.Args)
}

func optimizeFunctional(s *rewrite.Functional, mayChangeSignature bool) error {
	// This shows which variables a loop only passes on.
	if err := s.RunInside("inline{force=true},remove-identities", nil); err != nil {
		return err
	}
	for i, input := range s.Arguments {
		if rewrite.IsConditional(s.Node) || isInvariant(s, i) {
			sink(s, i, input)
		}
	}
	if err := s.RunInside("optimize", s.ArgumentFacts()); err != nil {
		return err
	}
	switch {
	case !mayChangeSignature || slices.ContainsFunc(s.Functions, rewrite.HasDataflow):
	case rewrite.IsLoop(s.Node):
		return optimizeLoop(s)
	default:
		dropUnusedOfBranches(s)
	}
	return nil
}

// sink copies a constant or a frozen variable into the functions, in place of their argument i.
// Kernels there then see weights as constants, and pack them once.
func sink(s *rewrite.Functional, i int, input graph.Output) {
	value := input.Constant()
	if value == nil && (!input.Is("VarHandleOp") || frozenValue(s.Context, input.Node) == nil) {
		return
	}
	for _, f := range s.Functions {
		arg := f.Args[i]
		var inner *graph.Node
		if value != nil {
			inner = f.AddConst(arg.Name()+"/value", value)
		} else {
			attrs := maps.Clone(input.Node.Attrs())
			attrs.Set("shared_name", variableName(input.Node).Name)
			delete(attrs, "_class")
			inner = f.Add(arg.Name()+"/handle", "VarHandleOp", attrs)
		}
		arg.Output(0).ReplaceUses(inner.Output(0))
		if rewrite.IsLoop(s.Node) && f == s.Body() {
			f.Rets[i].SetInput(0, arg.Output(0))
		}
	}
}

func dropUnusedOfBranches(s *rewrite.Functional) {
	// One result stays if none is read: a conditional that is only waited for may be there to fail.
	if used := s.UsedResults(); slices.Contains(used, true) {
		s.DropResults(s.Functions, used)
	}
	needed := make([]bool, len(s.Arguments))
	for i, input := range s.Arguments {
		needed[i] = isOrderedBy(s, input) || slices.ContainsFunc(s.Functions, func(f *graph.Function) bool { return !f.Args[i].IsUnused() })
	}
	s.DropArguments(needed)
}

// isOrderedBy reports whether the effects of the functions may rely on coming after an input.
func isOrderedBy(s *rewrite.Functional, input graph.Output) bool {
	return !input.Is("Const", "VarHandleOp", graph.OpArg) && s.HasEffects()
}
