package rewrite

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

// IsLoop reports whether n is a functional While.
func IsLoop(n *graph.Node) bool { return n.Is("While", "StatelessWhile") }

// IsConditional reports whether n is a functional If or Case.
func IsConditional(n *graph.Node) bool { return n.Is("If", "StatelessIf", "Case", "StatelessCase") }

// IsSwitch reports whether n sends a value one of several ways.
func IsSwitch(n *graph.Node) bool { return n.Is("Switch", "RefSwitch", "_SwitchN") }

// IsMerge reports whether n passes on whichever input is alive.
func IsMerge(n *graph.Node) bool { return n.Is("Merge", "RefMerge") }

func isEnter(n *graph.Node) bool { return n.Is("Enter", "RefEnter") }

func isExit(n *graph.Node) bool { return n.Is("Exit", "RefExit") }

// IsNextIteration reports whether n carries a value round a frame.
func IsNextIteration(n *graph.Node) bool { return n.Is("NextIteration", "RefNextIteration") }

// IsDataflow reports whether n is one of the ops that make values dead or move them between frames.
func IsDataflow(n *graph.Node) bool {
	return IsSwitch(n) || IsMerge(n) || isEnter(n) || isExit(n) || IsNextIteration(n) || n.Is("LoopCond", "ControlTrigger")
}

// HasDataflow reports whether edges in f can carry deadness and frames, besides values and order.
func HasDataflow(f *graph.Function) bool { return slices.ContainsFunc(f.Nodes(), IsDataflow) }

// IsPure reports whether n's outputs depend on the values of its inputs alone, and it need not run in each call.
func IsPure(n *graph.Node) bool {
	return !n.IsStateful() && !n.IsOpaque() && !IsDataflow(n) && n.Functions() == nil && !slices.ContainsFunc(n.Inputs(), graph.Output.IsRef)
}

// HasControlEdges reports whether n waits for a node, or is waited for.
func HasControlEdges(n *graph.Node) bool { return len(n.ControlInputs())+len(n.ControlUsers()) > 0 }

// IsData reports whether tensors of a dtype are plain values, rather than handles or lists.
func IsData(dtype tensor.DType) bool { return dtype.IsPlain() || dtype == tensor.String }

// Predecessors returns the nodes of n's data inputs, and then its control inputs.
func Predecessors(n *graph.Node) []*graph.Node {
	nodes := make([]*graph.Node, 0, n.NumInputs()+len(n.ControlInputs()))
	for _, input := range n.Inputs() {
		nodes = append(nodes, input.Node)
	}
	return append(nodes, n.ControlInputs()...)
}

// Pivot returns a node to wait for so as to share the frame and the deadness of a value.
func Pivot(value graph.Output) *graph.Node {
	if !IsSwitch(value.Node) {
		return value.Node
	}
	return value.Node.Graph().Add(value.Node.Name()+"/pivot", "Identity", nil, value)
}

// ReleaseWaiters stops other nodes from waiting for n, which has turned out to have no effect. They
// wait for what n waited for instead. A node that runs only for their sake keeps them, as it may fail.
func ReleaseWaiters(n *graph.Node) {
	if n.NumUses() == 0 {
		return
	}
	for _, user := range slices.Clone(n.ControlUsers()) {
		user.RemoveControlInput(n)
		user.AddControlInputs(n.ControlInputs()...)
	}
}
