package engine

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/tensor"
)

// ChangesState reports whether a call may write a variable or a table. If so, running it twice is not
// the same as running it once.
func (c *Callable) ChangesState() bool { return c.compiled.cut.changesState }

func (c *core) changesState(f *graph.Function, survey executor.Survey) bool {
	ops := cmp.Or(c.config.ops, opmeta.Default())
	isResource := func(input opmeta.Arg) bool { return input.Type == tensor.Resource || input.IsRef }
	for op := range survey.Ops {
		// An op that takes a resource and returns nothing can only be there to change it.
		meta, ok := ops.Lookup(op)
		if ok && len(meta.Outputs) == 0 && slices.ContainsFunc(meta.Inputs, isResource) {
			return true
		}
	}
	return len(passes.WrittenVariables(f)) > 0
}
