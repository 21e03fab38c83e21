// Package fuse holds the passes that make kfrt's own ops, which package fused describes. A pass uses such an
// op only if the environment can run it.
package fuse

import (
	"maps"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// Bodies runs the fusion pipeline on the functions of each conditional and loop.
var Bodies = rewrite.AtEachFunctional(func(s *rewrite.Functional) error { return s.RunInside("fuse", s.ArgumentFacts()) })

// atEach makes a pass that tries a rule at each node with one of these ops, inputs first.
func atEach(rule func(*rewrite.Rewriter, *graph.Node), ops ...string) rewrite.Pass {
	return rewrite.Rule{Applies: rewrite.OneOf(ops...), Rewrite: rule}.Run
}

// atEachBackward is atEach with users first.
func atEachBackward(rule func(*rewrite.Rewriter, *graph.Node), ops ...string) rewrite.Pass {
	return rewrite.Rule{Applies: rewrite.OneOf(ops...), Rewrite: rule, UsersFirst: true}.Run
}

// read returns the attributes of a node that has one of these fused ops. It reports false for any other node,
// and for attributes that are malformed, which is for the kernel to explain.
func read[T any](n *graph.Node, ops ...string) (op T, ok bool) {
	if !n.Is(ops...) {
		return op, false
	}
	op, err := fused.Read[T](n.Attrs())
	return op, err == nil
}

// update returns n's attributes with those of op in their place.
func update[T any](n *graph.Node, op T) opmeta.Attrs {
	attrs := withoutHints(n)
	for name, value := range fused.Attrs(op) {
		if _, isDeclared := n.Meta().Attr(name); isDeclared {
			attrs[name] = value
		}
	}
	return attrs
}

// withoutHints returns a copy of n's attributes, without the shapes that the file declares.
func withoutHints(n *graph.Node) opmeta.Attrs {
	attrs := maps.Clone(n.Attrs())
	delete(attrs, "_output_shapes")
	return attrs
}
