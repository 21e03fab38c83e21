// Package portable holds the passes that leave only TensorFlow's own ops.
package portable

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/status"
)

// Inline replaces calls by the bodies of their functions, until only recursive ones are left. With force, it
// ignores the mark _noinline.
func Inline(c *rewrite.Context, f *graph.Function, force bool) error {
	calls := c.Calls
	if calls.Growth(f) > c.InlinedNodes {
		return status.Errorf(status.ResourceExhausted, "inlining would add more than %d nodes to function %q", c.InlinedNodes, f.Name)
	}
	for changed := true; changed; {
		changed = false
		for _, n := range f.Nodes() {
			ref, isCall := n.Callee()
			if !isCall {
				continue
			}
			target := calls.Find(ref)
			if !target.CanExpand() || target.Function.Attrs["_noinline"].GetB() && !force {
				continue
			}
			if err := c.Ctx.Err(); err != nil {
				return err
			}
			if _, err := graph.Inline(n, target.Function); err != nil {
				return err
			}
			changed = true
		}
		c.HideReplaced(f, true)
	}
	return nil
}

// RemoveDead removes the nodes that no result or side effect needs.
func RemoveDead(_ *rewrite.Context, f *graph.Function) error {
	f.RemoveDead()
	return nil
}
