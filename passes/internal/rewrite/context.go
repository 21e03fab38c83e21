// Package rewrite is what the built-in passes are written with: the state of a run, a driver for local rules,
// the opening of branches and loops, and questions about nodes and edges.
package rewrite

import (
	"cmp"
	"context"
	"fmt"
	"time"
	"unsafe"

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
	// Remark is nil unless the host wants remarks.
	Remark func(kind string, n *graph.Node, reason string)
	// RunPipeline applies a named pipeline as part of the current pass.
	RunPipeline func(c *Context, f *graph.Function, pipeline string) error

	Calls  *CallGraph
	Solver *infer.Solver
	// Derived holds what passes have made of constants, under keys of their own types.
	Derived map[any]any
	// SpareNodes and SpareBytes are what is left of the limits.
	SpareNodes, SpareBytes int
	// SpareFolding is what is left of the work that folding may do.
	SpareFolding FoldingBudget
	// copiedNodes counts those of the copies of branches and loop bodies.
	copiedNodes int
	// derived holds what [Run.Derive] has made.
	derived map[derivation]*tensor.Tensor
}

// FoldingBudget bounds the work of running ops ahead of time. An op that does not fit is left to each call.
type FoldingBudget struct {
	// Operations is spent by the ops' declared costs, so that the same model folds the same way everywhere.
	Operations float64
	// Time is for the ops that cost far more than they declare.
	Time time.Duration
}

// Start completes a run on f, whose first fields have been set.
func (r *Run) Start(f *graph.Function) {
	r.Calls = NewCallGraph(f.Library())
	r.Calls.size = f.Len()
	r.Solver = infer.NewSolver(r.Calls)
	r.Derived = map[any]any{}
	r.SpareNodes = r.InlinedNodes
	r.SpareBytes = r.FoldedBytes
	r.SpareFolding = FoldingBudget{Operations: 2e10, Time: 5 * time.Second}
}

// MayCopy takes from the limits the room for a copy of a function, if there is any. Branches that share a
// function double it at each level of nesting, so all copies together stay within a multiple of the program.
func (r *Run) MayCopy(callee *Callee) bool {
	const copiesPerNode, freeNodes = 16, 2048
	if !callee.CanExpand() || callee.InlinedSize > r.SpareNodes || r.copiedNodes > freeNodes+copiesPerNode*r.Calls.size {
		return false
	}
	r.SpareNodes -= callee.InlinedSize
	r.copiedNodes += callee.Function.Len()
	return true
}

type derivation struct {
	elements *byte
	how      string
}

// Derive returns what build makes of a constant, once for each way and for all the views of its memory, whose size how must tell.
// Kernels that are given one tensor share its packed form.
func (r *Run) Derive(from *tensor.Tensor, how string, build func() *tensor.Tensor) *tensor.Tensor {
	key := derivation{unsafe.SliceData(from.Bytes()), how}
	if r.derived == nil {
		r.derived = map[derivation]*tensor.Tensor{}
	}
	if r.derived[key] == nil {
		r.derived[key] = build()
	}
	return r.derived[key]
}

// IsExactMath reports whether the host has given up the rewrites that spread or regroup rounding errors.
func (r *Run) IsExactMath() bool { return r.Environment != nil && r.Environment.ExactMath }

// Remarkf tells the host, if it has asked, why a node is left slower than it might be.
func (r *Run) Remarkf(kind string, n *graph.Node, format string, args ...any) {
	if r.Remark != nil {
		r.Remark(kind, n, fmt.Sprintf(format, args...))
	}
}

// The kinds of remark.
const (
	UnknownShape = "unknown shape"
	Unfused      = "unfused"
	Scalar       = "scalar"
)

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
