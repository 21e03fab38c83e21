package fuse

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
	"github.com/kfrt/kfrt/tensor"
)

// SparseEmbeddings makes one op of what safe_embedding_lookup_sparse, and so an embedding column, does: drop the negative ids,
// fill the empty rows, look up and combine, and zero those rows again.
var SparseEmbeddings = atEach(fuseSparseEmbedding, "Select", "SelectV2")

// combination is the middle of a sparse embedding.
type combination struct {
	fused.SparseEmbedding
	table graph.Output
	// filled is the SparseFillEmptyRows of the ids.
	filled *graph.Node
	// keptWeights are those that were left after pruning.
	keptWeights graph.Output
}

func fuseSparseEmbedding(r *rewrite.Rewriter, n *graph.Node) {
	combined := n.Input(2)
	if !n.Input(1).Is("ZerosLike") || n.Input(1).Node.Input(0) != combined || !r.CanRun(fused.OpSparseEmbedding) {
		return
	}
	c, ok := unweightedCombination(r, combined)
	if !ok {
		c, ok = weightedCombination(r, combined)
	}
	if !ok {
		return
	}
	table, filled := r.Of(c.table), c.filled
	height, _ := table.Dim(0).Value()
	filler, isKnown := r.Of(filled.Input(3)).Int()
	if !rewrite.IsFloat32(c.table) || table.Rank() != 2 || !isKnown || filler < 0 || filler >= height ||
		!r.Of(filled.Input(2)).SameShape(opmeta.Shaped(opmeta.Known(2))) || !isEmptyRowMask(r, n.Input(0), filled.Output(2), table.Dim(1)) {
		return
	}
	kept := entries{filled.Input(0), filled.Input(1), c.keptWeights}
	if c.HasWeights && c.Combiner != "Sum" {
		if kept, ok = kept.beforePruning(r, hasPositiveWeight); !ok {
			return
		}
	}
	all, ok := kept.beforePruning(r, func(all entries) pattern.Pattern { return hasValidID(r, all) })
	if !ok || all.ids.DType() != tensor.Int64 {
		return
	}
	inputs := []graph.Output{c.table, all.indices, all.ids, filled.Input(2)}
	if c.HasWeights {
		inputs = append(inputs, all.weights)
	}
	rewrite.Replace(n, fused.OpSparseEmbedding, fused.Attrs(c.SparseEmbedding), inputs...)
}

func unweightedCombination(r *rewrite.Rewriter, combined graph.Output) (c combination, ok bool) {
	if !combined.Is("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN") {
		return c, false
	}
	ids := combined.Node.Input(1)
	c.Combiner = strings.TrimPrefix(combined.Node.Op(), "SparseSegment")
	c.table, c.filled = combined.Node.Input(0), ids.Node
	return c, areFilledValues(ids) && isFirstColumn(r, combined.Node.Input(2), c.filled.Output(0))
}

func weightedCombination(r *rewrite.Rewriter, combined graph.Output) (c combination, ok bool) {
	var distinct, places, weights, segments graph.Output
	isColumn := func(value graph.Output) bool { return r.Of(value).Rank() == 2 && r.Of(value).Dim(1).Is(1) }
	column := pattern.Op("Reshape", pattern.Capture(&weights), pattern.Any()).Where(isColumn)
	rows := rowsOf(rowsOf(pattern.Capture(&c.table), pattern.Capture(&distinct)), pattern.Capture(&places))
	sumOf := func(terms pattern.Pattern) pattern.Pattern {
		return pattern.Op("SegmentSum", terms, pattern.Capture(&segments))
	}
	sum := sumOf(pattern.Mul(rows, column))
	squares := pattern.AnyOf(pattern.Op("Pow", column, pattern.Number(2)), pattern.Op("Square", column))
	switch {
	case sum.Matches(combined):
		c.Combiner = "Sum"
	case pattern.Op("DivNoNan", sum, sumOf(column)).Matches(combined):
		c.Combiner = "Mean"
	case pattern.Op("DivNoNan", sum, pattern.Op("Sqrt", sumOf(squares))).Matches(combined):
		c.Combiner = "SqrtN"
	default:
		return c, false
	}
	unique := distinct.Node
	if !unique.Is("Unique") || distinct.Index != 0 || places != unique.Output(1) || !areFilledValues(unique.Input(0)) || !areFilledValues(weights) {
		return c, false
	}
	c.HasWeights, c.filled, c.keptWeights = true, unique.Input(0).Node, weights.Node.Input(1)
	isFilledAlike := weights.Node.Input(0) == c.filled.Input(0) && weights.Node.Input(2) == c.filled.Input(2)
	return c, isFilledAlike && isFirstColumn(r, segments, c.filled.Output(0))
}

func areFilledValues(value graph.Output) bool {
	return value.Node.Is("SparseFillEmptyRows") && value.Index == 1
}

// holdsInts fits a tensor that is known to have these elements.
func holdsInts(r *rewrite.Rewriter, want ...int) pattern.Pattern {
	return pattern.Any().Where(func(value graph.Output) bool {
		elements, isKnown := r.Of(value).Ints()
		return isKnown && slices.Equal(elements, want)
	})
}

// isFirstColumn reports whether value is matrix[:, 0], as any type of integer.
func isFirstColumn(r *rewrite.Rewriter, value, matrix graph.Output) bool {
	if value.Is("Cast") {
		value = value.Node.Input(0)
	}
	n := value.Node
	return pattern.Op("StridedSlice", pattern.Any(), holdsInts(r, 0, 0), pattern.Any(), holdsInts(r, 1, 1)).Matches(value) && n.Input(0) == matrix &&
		n.Attr("end_mask").GetI() == 1 && n.Attr("shrink_axis_mask").GetI() == 2 && n.Attr("ellipsis_mask").GetI()|n.Attr("new_axis_mask").GetI() == 0
}

// isEmptyRowMask reports whether mask repeats each of the flags along a row of some width.
func isEmptyRowMask(r *rewrite.Rewriter, mask, flags graph.Output, width opmeta.Dim) bool {
	columns, isKnown := width.Value()
	var source graph.Output
	column := pattern.Op("Reshape", pattern.Capture(&source), holdsInts(r, -1, 1))
	return isKnown && (pattern.Op("Tile", column, holdsInts(r, 1, columns)).Matches(mask) || columns == 1 && column.Matches(mask)) && source == flags
}
