package portable

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

var (
	variableOps = []string{"VarHandleOp", "VariableV2", "Variable"}
	// readOps take a variable as their first input, and leave it as it is.
	readOps = []string{
		"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "VarIsInitializedOp",
		"IsVariableInitialized", "DisableCopyOnRead",
	}
	// forwardingOps hand their first input to each of their outputs.
	forwardingOps = []string{
		"Identity", "RefIdentity", "Switch", "RefSwitch", "_SwitchN", "Enter", "RefEnter", "Exit", "RefExit",
		"NextIteration", "RefNextIteration",
	}
)

// variableName is the name under which the kernel of a variable's node finds it.
func variableName(n *graph.Node) fallback.ResourceName {
	return fallback.ResourceNameOf(n.Name(), n.Attrs())
}

// WrittenVariables is passes.WrittenVariables.
func WrittenVariables(f *graph.Function) map[fallback.ResourceName]bool {
	analysis := writeAnalysis{calls: rewrite.NewCallGraph(f.Library()), flows: map[*graph.Node]*handleFlow{}}
	written := map[fallback.ResourceName]bool{}
	seen := map[*graph.Function]bool{f: true, nil: true}
	for pending := []*graph.Function{f}; len(pending) > 0; pending = pending[1:] {
		for _, n := range pending[0].Nodes() {
			if n.Is(variableOps...) {
				if flow := analysis.follow(n); flow.written || len(flow.results) > 0 {
					written[variableName(n)] = true
				}
			}
			for _, ref := range n.Functions() {
				if function := analysis.calls.Find(ref).Function; !seen[function] {
					seen[function] = true
					pending = append(pending, function)
				}
			}
		}
	}
	return written
}

// handleFlow is what becomes of a handle within one function.
type handleFlow struct {
	written bool
	// results lists the function's results that may be the handle.
	results []int
}

type writeAnalysis struct {
	calls *rewrite.CallGraph
	flows map[*graph.Node]*handleFlow
}

// follow traces the handle that a variable or an argument gives.
func (a *writeAnalysis) follow(source *graph.Node) *handleFlow {
	if known := a.flows[source]; known != nil {
		return known
	}
	a.flows[source] = &handleFlow{written: true} // Recursion meets this, and so assumes the worst.
	flow := &handleFlow{}
	seen := map[graph.Output]bool{}
	for pending := []graph.Output{source.Output(0)}; len(pending) > 0 && !flow.written; pending = pending[1:] {
		handle := pending[0]
		if seen[handle] {
			continue
		}
		seen[handle] = true
		for _, use := range handle.Uses() {
			switch {
			case handle.IsRef() && !use.IsRef() && use.Node.Meta() != nil: // The user gets the value.
			case use.Node.Is(graph.OpRetval):
				flow.results = append(flow.results, int(use.Node.Attr("index").GetI()))
			default:
				aliases, harmless := a.step(use)
				pending = append(pending, aliases...)
				flow.written = flow.written || !harmless
			}
		}
	}
	a.flows[source] = flow
	return flow
}

// step returns the outputs through which a node passes a handle on, and whether it leaves the variable alone.
func (a *writeAnalysis) step(use graph.Use) (aliases []graph.Output, harmless bool) {
	n := use.Node
	_, isCall := n.Callee()
	switch {
	case n.Is(readOps...):
		return nil, true
	case n.Is(forwardingOps...):
		return n.Outputs(), true
	case rewrite.IsMerge(n):
		return n.Outputs()[:1], true
	case n.Is("IdentityN"):
		return []graph.Output{n.Output(use.Input)}, true
	case isCall:
		return a.enter(n, use.Input)
	case rewrite.IsConditional(n):
		return a.enter(n, use.Input-1)
	case rewrite.IsLoop(n):
		// A handle that moves to another loop variable would have to be followed from there too.
		aliases, harmless = a.enter(n, use.Input)
		own := n.Output(use.Input)
		return []graph.Output{own}, harmless && !slices.ContainsFunc(aliases, func(o graph.Output) bool { return o != own })
	}
	return nil, false
}

// enter follows an argument of each function that n runs.
func (a *writeAnalysis) enter(n *graph.Node, arg int) (aliases []graph.Output, harmless bool) {
	for _, ref := range n.Functions() {
		f := a.calls.Find(ref).Function
		if f == nil || arg < 0 || arg >= len(f.Args) || f.Args[arg].Output(0).DType() != tensor.Resource {
			return nil, false
		}
		flow := a.follow(f.Args[arg])
		if flow.written {
			return nil, false
		}
		for _, result := range flow.results {
			aliases = append(aliases, n.Output(result))
		}
	}
	return aliases, true
}
