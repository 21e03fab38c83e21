package engine

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/status"
)

// maxCallDepth keeps a call within the smallest stack limit that Go has, past which the process would end.
const maxCallDepth = 100_000

// Limits bounds what a model or an input can make the engine do. Past a limit comes ResourceExhausted.
// The zero value of each field picks its default.
type Limits struct {
	// TensorBytes bounds one tensor. Default: 2 GiB.
	TensorBytes int
	// CallBytes bounds the intermediate tensors that one call holds at once, and also its outputs. Default: 8 GiB.
	CallBytes int
	// ExpandedBytes bounds what all of a model's constants take beyond their size in the file, where one
	// value can stand for any number. Default: 4 GiB, or TensorBytes if that is more.
	ExpandedBytes int
	// ImagePixels bounds a decoded image, all its frames together. Default: 2²⁷.
	ImagePixels int
	// Nodes bounds a graph, and all the functions of one signature together. Default: 1,048,576.
	Nodes int
	// CallDepth bounds how deeply calls, branches and loop bodies nest. Default: 10,000. At most 100,000.
	CallDepth int
	// InlinedNodes bounds the nodes that inlining adds to one signature. Default: 262,144.
	InlinedNodes int
	// FoldedBytes bounds what constant folding adds to one signature. It causes no error: an op whose
	// result does not fit runs in each call. Default: 256 MiB.
	FoldedBytes int
}

func (l Limits) check() error {
	if min(l.TensorBytes, l.CallBytes, l.ExpandedBytes, l.ImagePixels, l.Nodes, l.CallDepth, l.InlinedNodes, l.FoldedBytes) < 0 {
		return status.Errorf(status.InvalidArgument, "a limit is negative: %+v", l)
	}
	if l.CallDepth > maxCallDepth {
		return status.Errorf(status.InvalidArgument, "the limit on call depth can be at most %d, not %d", maxCallDepth, l.CallDepth)
	}
	return nil
}

func (l Limits) forKernels() fallback.Limits {
	return fallback.Limits{TensorBytes: l.TensorBytes, CallBytes: l.CallBytes, ImagePixels: l.ImagePixels}
}

func (l Limits) forGraphs() graph.Limits {
	return graph.Limits{MaxNodes: l.Nodes, MaxTensorBytes: int64(l.TensorBytes), MaxExpandedBytes: int64(l.ExpandedBytes)}
}

func (l Limits) forPasses() passes.Limits {
	return passes.Limits{InlinedNodes: l.InlinedNodes, FoldedBytes: l.FoldedBytes}
}
