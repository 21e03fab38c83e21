package rewrite

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/graph"
)

// In a TensorFlow 1 loop all inputs of a node must come from the loop's frame. A constant gets there
// by waiting for an anchor: a node that runs in every iteration.

// IsConstantEnter reports whether n brings one value into every iteration.
func IsConstantEnter(n *graph.Node) bool { return n.Is("Enter") && n.Attr("is_constant").GetB() }

func isLoopMerge(n *graph.Node) bool {
	return IsMerge(n) && slices.ContainsFunc(n.Inputs(), func(o graph.Output) bool { return IsNextIteration(o.Node) })
}

// InLoopFrames marks, by ID, the nodes of order that lie between an Enter and its Exit.
func InLoopFrames(f *graph.Function, order []*graph.Node) []bool {
	depths := make([]int, f.NumIDs())
	framed := make([]bool, f.NumIDs())
	if !slices.ContainsFunc(order, isEnter) {
		return framed
	}
	for _, n := range order {
		depth := 0
		for _, source := range Predecessors(n) {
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
		case IsConstantEnter(n) || isLoopMerge(n):
			anchors[n.ID()] = n
		case IsSwitch(n) || !IsDataflow(n):
			// A node past any other Merge can be alive when its anchor is not.
			for _, source := range Predecessors(n) {
				anchors[n.ID()] = cmp.Or(anchors[n.ID()], anchors[source.ID()])
			}
		}
	}
	return anchors
}
