package fuse

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
	"github.com/kfrt/kfrt/tensor"
)

// entries are those of a sparse matrix of ids. The weights may be absent.
type entries struct{ indices, ids, weights graph.Output }

// beforePruning returns the entries from which these were kept, by a condition on them all.
func (kept entries) beforePruning(r *rewrite.Rewriter, condition func(all entries) pattern.Pattern) (all entries, ok bool) {
	if !kept.ids.Is("GatherV2") {
		return all, false
	}
	places := kept.ids.Node.Input(1)
	sourceOf := func(value graph.Output) (graph.Output, bool) {
		var source graph.Output
		isPruned := rowsOf(pattern.Capture(&source), is(places)).Matches(value)
		return source, isPruned
	}
	var hasIndices, hasIDs bool
	all.indices, hasIndices = sourceOf(kept.indices)
	all.ids, hasIDs = sourceOf(kept.ids)
	ok = hasIndices && hasIDs
	if ok && kept.weights.Node != nil {
		all.weights, ok = sourceOf(kept.weights)
	}
	return all, ok && pattern.Op("Reshape", pattern.Op("Where", condition(all)), holdsInts(r, -1)).Matches(places)
}

func is(want graph.Output) pattern.Pattern {
	return pattern.Any().Where(func(value graph.Output) bool { return value == want })
}

// rowsOf fits a plain look-up.
func rowsOf(table, indices pattern.Pattern) pattern.Pattern {
	return pattern.Op("GatherV2", table, indices, pattern.Any()).Where(func(value graph.Output) bool { return rewrite.GathersRows(value.Node) })
}

func hasPositiveWeight(all entries) pattern.Pattern {
	return pattern.Op("Greater", is(all.weights), pattern.Number(0))
}

func hasValidID(r *rewrite.Rewriter, all entries) pattern.Pattern {
	isValid := pattern.Op("GreaterEqual", is(all.ids), holdsInts(r, 0))
	isTrue := pattern.Any().Where(func(value graph.Output) bool {
		constant := value.Constant()
		return constant != nil && constant.Len() == 1 && constant.DType() == tensor.Bool && tensor.Flat[bool](constant)[0]
	})
	forEachWeight := pattern.Op("Fill", pattern.Op("Shape", is(all.weights)), isTrue)
	return pattern.AnyOf(isValid, pattern.Op("LogicalAnd", isValid, forEachWeight))
}
