// Package rewrite is what the built-in passes are written with: the state of a run, a driver for local rules,
// the opening of branches and loops, and questions about nodes and edges.
package rewrite

import (
	"cmp"
	"context"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/infer"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// Pass changes a function in place.
type Pass func(c *Context, f *graph.Function) error

// Context tells a pass about its function.
type Context struct {
	*Run
	// Depth counts the branches and loops around the function.
	Depth int
	// Args describes the function's first arguments.
	Args []opmeta.Fact
}

// Run is what the passes of one run have in common, across the functions that they visit.
type Run struct {
	Ctx context.Context
	// Environment and Frozen are those of passes.Config, and may be nil.
	Environment *fallback.Environment
	Frozen      func(variable fallback.ResourceName) *tensor.Tensor
	// InlinedNodes and FoldedBytes are those of passes.Limits.
	InlinedNodes, FoldedBytes int
	// RunPipeline applies a named pipeline as part of the current pass.
	RunPipeline func(c *Context, f *graph.Function, pipeline string) error

	Calls  *CallGraph
	Solver *infer.Solver
	// SpareNodes and SpareBytes are what is left of the limits.
	SpareNodes, SpareBytes int
	// origins gives, for each specialised function, the name of the one that it was made from.
	origins map[string]string
}

// Start completes a run on the functions of a library, whose first fields have been set.
func (r *Run) Start(library *graph.Library) {
	r.Calls = NewCallGraph(library)
	r.SpareNodes = r.InlinedNodes
	r.SpareBytes = r.FoldedBytes
	r.origins = map[string]string{}
	r.Solver = infer.NewSolver(func(ref opmeta.Func) *graph.Function {
		if callee := r.Calls.Find(ref); callee.CanExpand() {
			return callee.Function
		}
		return nil
	})
}

// Inside returns the context of a function within the present one, or of further passes on that one.
func (c *Context) Inside(args []opmeta.Fact) *Context {
	return &Context{Run: c.Run, Depth: c.Depth + 1, Args: args}
}

// RunOn applies a named pipeline to f as part of the current pass.
func (c *Context) RunOn(f *graph.Function, pipeline string, args []opmeta.Fact) error {
	return c.RunPipeline(c.Inside(args), f, pipeline)
}

// kernels returns nil if there is no environment.
func (r *Run) kernels() *fallback.Registry {
	if r.Environment == nil {
		return nil
	}
	return cmp.Or(r.Environment.Kernels, fallback.Default())
}

// HideReplaced makes opaque the nodes whose kernels the host has replaced, so that no pass fuses or folds them
// away, or else shows all nodes again.
func (r *Run) HideReplaced(f *graph.Function, hide bool) {
	kernels := r.kernels()
	if kernels == nil {
		return
	}
	for _, n := range f.Nodes() {
		n.SetOpaque(hide && isReplaced(kernels, n))
	}
}

func isReplaced(kernels *fallback.Registry, n *graph.Node) bool {
	if meta := n.Meta(); meta != nil && meta.Body != nil {
		return kernels.Check(n.Op(), n.Attrs()) == nil
	}
	return kernels.IsReplaced(n.Op(), n.Attrs())
}
