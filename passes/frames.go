package passes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

// In a TensorFlow 1 loop all inputs of a node must come from the loop's frame. A constant gets there
// by waiting for an anchor: a node that runs in every iteration.

func isConstantEnter(n *graph.Node) bool { return n.Is("Enter") && n.Attr("is_constant").GetB() }

func isLoopMerge(n *graph.Node) bool {
	return isMerge(n) && slices.ContainsFunc(n.Inputs(), func(o graph.Output) bool { return isNextIteration(o.Node) })
}

// inLoopFrames marks, by ID, the nodes of order that lie between an Enter and its Exit.
func inLoopFrames(f *graph.Function, order []*graph.Node) []bool {
	depths, framed := make([]int, f.NumIDs()), make([]bool, f.NumIDs())
	if !slices.ContainsFunc(order, isEnter) {
		return framed
	}
	for _, n := range order {
		depth := 0
		for _, source := range predecessors(n) {
			depth = max(depth, depths[source.ID()])
		}
		framed[n.ID()] = depth > 0
		if isEnter(n) {
			depth++
		} else if isExit(n) {
			depth--
		}
		depths[n.ID()] = depth
	}
	return framed
}

// findAnchors gives, by ID, an anchor upstream of each node of order, or nil.
func findAnchors(f *graph.Function, order []*graph.Node) []*graph.Node {
	anchors := make([]*graph.Node, f.NumIDs())
	if !slices.ContainsFunc(order, isEnter) {
		return anchors
	}
	for _, n := range order {
		switch {
		case isConstantEnter(n) || isLoopMerge(n):
			anchors[n.ID()] = n
		case isSwitch(n) || !isDataflow(n):
			// A node past any other Merge can be alive when its anchor is not.
			for _, source := range predecessors(n) {
				anchors[n.ID()] = cmp.Or(anchors[n.ID()], anchors[source.ID()])
			}
		}
	}
	return anchors
}

// sinkConstants moves the constants that enter a TensorFlow 1 loop inside it, where they can be folded and fused.
func sinkConstants(_ *Context, f *graph.Function) error {
	if !slices.ContainsFunc(f.Nodes(), isConstantEnter) {
		return nil
	}
	order, err := f.Order()
	for _, enter := range order {
		outer := enter.Input(0)
		if !isConstantEnter(enter) || enter.NumUses() == 0 || !isConstant(outer) {
			continue
		}
		inner := f.AddConst(enter.Name()+"/value", outer.Constant())
		inner.AddControlInputs(enter)
		enter.Output(0).ReplaceUses(inner.Output(0))
		// The Enter stays as the anchor. It must not hold on to weights that a kernel has packed.
		token := f.AddConst(enter.Name()+"/token", tensor.Scalar(true))
		token.AddControlInputs(outer.Node.ControlInputs()...)
		attrs := maps.Clone(enter.Attrs())
		delete(attrs, "T")
		delete(attrs, "_output_shapes")
		enter.Rewrite("Enter", attrs, token.Output(0))
	}
	return err
}
