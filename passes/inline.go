package passes

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
)

// inline replaces calls by the bodies of their functions, until only recursive ones are left.
func inline(c *Context, f *graph.Function) error {
	calls := c.shared.calls
	if calls.growth(f) > c.Limits.InlinedNodes {
		return status.Errorf(status.ResourceExhausted, "inlining would add more than %d nodes to function %q", c.Limits.InlinedNodes, f.Name)
	}
	for changed := true; changed; {
		changed = false
		for _, n := range f.Nodes() {
			ref, isCall := n.Callee()
			if !isCall {
				continue
			}
			target := calls.find(ref)
			if !target.canExpand() || target.function.Attrs["_noinline"].GetB() && !c.Bool("force") {
				continue
			}
			if _, err := graph.Inline(n, target.function); err != nil {
				return err
			}
			changed = true
		}
	}
	return nil
}
