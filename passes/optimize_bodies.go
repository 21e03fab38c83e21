package passes

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
)

// maxBranchRounds bounds how often choosing branches can reveal further constant predicates.
const maxBranchRounds = 8

// chooseBranches replaces each conditional whose predicate is constant by the branch that it takes.
func chooseBranches(c *Context, f *graph.Function) error {
	for range maxBranchRounds {
		changed := false
		for _, n := range f.Nodes() {
			changed = isConditional(n) && c.chooseBranch(n) || changed
		}
		if !changed {
			break
		}
		if err := c.runOn(f, "simplify", c.args); err != nil {
			return err
		}
	}
	return nil
}

func (c *Context) chooseBranch(n *graph.Node) bool {
	branches := nestedFunctions(n)
	index, ok := constantBranch(n.Input(0))
	// The last branch is an If's for any true value, and a Case's for any index out of range.
	if index < 0 || index >= len(branches) {
		index = len(branches) - 1
	}
	if !ok {
		return false
	}
	callee := c.shared.calls.find(branches[index])
	if !callee.canExpand() || callee.inlinedSize > c.shared.spareNodes {
		return false
	}
	c.shared.spareNodes -= callee.inlinedSize
	n.AddControlInputs(n.Input(0).Node)
	n.Rewrite("StatefulPartitionedCall", attrsOf("f", branches[index], "Tin", n.Attr("Tin"), "Tout", n.Attr("Tout")), n.Inputs()[1:]...)
	return true
}

// optimizeBodies gives each conditional and loop functions of its own, optimised for its inputs.
func optimizeBodies(c *Context, f *graph.Function) error {
	if !slices.ContainsFunc(f.Nodes(), isNest) {
		return nil
	}
	// Where values can be dead, a node's inputs and outputs say more than their values do.
	reshapes := !hasDataflow(f)
	if err := atEachNest(func(s *nest) error { return s.optimize(reshapes) })(c, f); err != nil {
		return err
	}
	for _, n := range f.Nodes() {
		if reshapes && isNest(n) && !n.IsStateful() {
			releaseWaiters(n)
		}
	}
	return c.runOn(f, "simplify", c.args)
}

func (s *nest) optimize(mayChangeSignature bool) error {
	// This shows which variables a loop only passes on.
	if err := s.runInside("inline{force=true},remove-identities", nil); err != nil {
		return err
	}
	for i, input := range s.inputs {
		if isConditional(s.node) || s.isInvariant(i) {
			s.sink(i, input)
		}
	}
	if err := s.runInside("optimize", s.argumentFacts()); err != nil {
		return err
	}
	switch {
	case !mayChangeSignature || slices.ContainsFunc(s.functions, hasDataflow):
	case isLoop(s.node):
		return s.optimizeLoop()
	default:
		s.dropUnusedOfBranches()
	}
	return nil
}

// sink copies a constant or a frozen variable into the functions, in place of their argument i.
// Kernels there then see weights as constants, and pack them once.
func (s *nest) sink(i int, input graph.Output) {
	value := input.Constant()
	if value == nil && (!input.Is("VarHandleOp") || s.frozenValue(input.Node) == nil) {
		return
	}
	for _, f := range s.functions {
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
		if isLoop(s.node) && f == s.body() {
			f.Rets[i].SetInput(0, arg.Output(0))
		}
	}
}

func (s *nest) dropUnusedOfBranches() {
	// One result stays if none is read: a conditional that is only waited for may be there to fail.
	if used := s.usedResults(); slices.Contains(used, true) {
		s.dropResults(s.functions, used)
	}
	needed := make([]bool, len(s.inputs))
	for i, input := range s.inputs {
		needed[i] = s.isOrderedBy(input) || slices.ContainsFunc(s.functions, func(f *graph.Function) bool { return !f.Args[i].IsUnused() })
	}
	s.dropArguments(needed)
}

// isOrderedBy reports whether the effects of the functions may rely on coming after an input.
func (s *nest) isOrderedBy(input graph.Output) bool {
	return !input.Is("Const", "VarHandleOp", graph.OpArg) && s.hasEffects()
}
