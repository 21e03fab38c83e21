package passes

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

func isLoop(n *graph.Node) bool { return n.Is("While", "StatelessWhile") }

func isConditional(n *graph.Node) bool { return n.Is("If", "StatelessIf", "Case", "StatelessCase") }

func isSwitch(n *graph.Node) bool { return n.Is("Switch", "RefSwitch", "_SwitchN") }

func isMerge(n *graph.Node) bool { return n.Is("Merge", "RefMerge") }

func isEnter(n *graph.Node) bool { return n.Is("Enter", "RefEnter") }

func isExit(n *graph.Node) bool { return n.Is("Exit", "RefExit") }

func isNextIteration(n *graph.Node) bool { return n.Is("NextIteration", "RefNextIteration") }

// isDataflow reports whether n is one of the ops that make values dead or move them between frames.
func isDataflow(n *graph.Node) bool {
	return isSwitch(n) || isMerge(n) || isEnter(n) || isExit(n) || isNextIteration(n) || n.Is("LoopCond", "ControlTrigger")
}

// hasDataflow reports whether edges in f can carry deadness and frames, besides values and order.
func hasDataflow(f *graph.Function) bool { return slices.ContainsFunc(f.Nodes(), isDataflow) }

// isPure reports whether n's outputs depend on the values of its inputs alone.
func isPure(n *graph.Node) bool {
	return !n.IsStateful() && !isDataflow(n) && n.Functions() == nil && !slices.ContainsFunc(n.Inputs(), graph.Output.IsRef)
}

func hasControlEdges(n *graph.Node) bool { return len(n.ControlInputs())+len(n.ControlUsers()) > 0 }

// isData reports whether tensors of a dtype are plain values, rather than handles or lists.
func isData(dtype tensor.DType) bool { return dtype.IsPlain() || dtype == tensor.String }

// predecessors returns the nodes of n's data inputs, and then its control inputs.
func predecessors(n *graph.Node) []*graph.Node {
	nodes := make([]*graph.Node, 0, n.NumInputs()+len(n.ControlInputs()))
	for _, input := range n.Inputs() {
		nodes = append(nodes, input.Node)
	}
	return append(nodes, n.ControlInputs()...)
}

// pivot returns a node to wait for so as to share the frame and the deadness of a value.
func pivot(value graph.Output) *graph.Node {
	if !isSwitch(value.Node) {
		return value.Node
	}
	return value.Node.Graph().Add(value.Node.Name()+"/pivot", "Identity", nil, value)
}

// releaseWaiters stops other nodes from waiting for n, which has turned out to have no effect. They
// wait for what n waited for instead. A node that runs only for their sake keeps them, as it may fail.
func releaseWaiters(n *graph.Node) {
	if n.NumUses() == 0 {
		return
	}
	for _, user := range slices.Clone(n.ControlUsers()) {
		user.RemoveControlInput(n)
		user.AddControlInputs(n.ControlInputs()...)
	}
}
