package executor

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// conduct is what a node, or anything that it calls, may do besides computing its outputs.
type conduct uint8

const (
	// hasEffect means that it must run whether or not a result needs it.
	hasEffect conduct = 1 << iota
	// readsState and writesState are about variables, tables and the like.
	readsState
	writesState
	// mayBlock means that it waits for an asynchronous kernel.
	mayBlock
	hasLoop
)

func isHandle(o graph.Output) bool { return o.IsRef() || o.DType() == tensor.Resource }

func (n *node) conduct() (c conduct) {
	for _, callee := range n.callees {
		c |= callee.conduct
	}
	usesHandle := slices.ContainsFunc(n.Inputs(), isHandle)
	switch {
	case n.kind == kindWhile || n.kind == kindNextIteration:
		c |= hasLoop
	case n.kind != kindKernel && slices.ContainsFunc(n.Inputs(), graph.Output.IsRef):
		c |= readsState
	case n.kind != kindKernel:
	case usesHandle && (n.Has(opmeta.ReadsStateOnly) || !n.IsStateful() && !n.takesReference()):
		c |= readsState
	case usesHandle:
		c |= hasEffect | writesState
	case n.IsStateful():
		c |= hasEffect
	}
	if n.kernel != nil && n.kernel.IsAsync() {
		c |= mayBlock
	}
	return c
}

// takesReference tells an op that may write a variable from one that is only given its value.
func (n *node) takesReference() bool {
	return slices.ContainsFunc(n.Meta().Inputs, func(input opmeta.Arg) bool { return input.IsRef || input.Type == tensor.Resource })
}

// findConduct gives each routine the conduct of its nodes. Callees come after their callers, unless they recurse.
func (c *compiler) findConduct() {
	for hasChanged := true; hasChanged; {
		hasChanged = false
		for _, a := range slices.Backward(c.pending) {
			before := a.routine.conduct
			for _, n := range a.nodes {
				a.routine.conduct |= n.conduct()
			}
			hasChanged = hasChanged || a.routine.conduct != before
		}
	}
}

// conductOfFrames returns the conduct of each outermost frame.
func (a *analysis) conductOfFrames() map[*scope]conduct {
	frames := map[*scope]conduct{}
	for _, n := range a.nodes {
		s := n.scope
		for s.depth > 1 {
			s = s.parent
		}
		if s != a.root {
			frames[s] |= n.conduct()
		}
	}
	return frames
}
