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

// SparseEmbeddings makes one op of what safe_embedding_lookup_sparse, and so an embedding column, does without weights: drop
// the negative ids, fill the empty rows, look up and combine, and zero those rows again.
var SparseEmbeddings = atEach(fuseSparseEmbedding, "Select", "SelectV2")

func fuseSparseEmbedding(r *rewrite.Rewriter, n *graph.Node) {
	combined := n.Input(2)
	combiner, isSegments := strings.CutPrefix(combined.Node.Op(), "SparseSegment")
	if !isSegments || !combined.Is("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN") || !r.CanRun(fused.OpSparseEmbedding) {
		return
	}
	table, filled := combined.Node.Input(0), combined.Node.Input(1).Node
	if !filled.Is("SparseFillEmptyRows") || combined.Node.Input(1).Index != 1 || !isFirstColumn(r, combined.Node.Input(2), filled.Output(0)) {
		return
	}
	height, _ := r.Of(table).Dim(0).Value()
	filler, isKnown := r.Of(filled.Input(3)).Int()
	isZeros := n.Input(1).Is("ZerosLike") && n.Input(1).Node.Input(0) == combined
	if !rewrite.IsFloat32(table) || r.Of(table).Rank() != 2 || !isKnown || filler < 0 || filler >= height || !isZeros ||
		!r.Of(filled.Input(2)).SameShape(opmeta.Shaped(opmeta.Known(2))) || !isEmptyRowMask(r, n.Input(0), filled.Output(2), r.Of(table).Dim(1)) {
		return
	}
	if indices, ids, ok := beforePruning(r, filled.Input(0), filled.Input(1)); ok {
		rewrite.Replace(n, fused.OpSparseEmbedding, fused.Attrs(fused.SparseEmbedding{Combiner: combiner}), table, indices, ids, filled.Input(2))
	}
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

// beforePruning returns the sparse matrix from which the entries with ids of at least 0 were kept.
func beforePruning(r *rewrite.Rewriter, keptIndices, keptIDs graph.Output) (indices, ids graph.Output, ok bool) {
	var kept graph.Output
	isValid := pattern.Op("GreaterEqual", pattern.Capture(&ids), holdsInts(r, 0))
	places := pattern.Op("Reshape", pattern.Op("Where", isValid), holdsInts(r, -1)).As(&kept)
	if !pattern.Op("GatherV2", pattern.Capture(&ids), places, holdsInts(r, 0)).Matches(keptIDs) || ids.DType() != tensor.Int64 {
		return indices, ids, false
	}
	ok = pattern.Op("GatherV2", pattern.Capture(&indices), pattern.Any(), holdsInts(r, 0)).Matches(keptIndices) && keptIndices.Node.Input(1) == kept
	return indices, ids, ok && keptIDs.Node.Attr("batch_dims").GetI()|keptIndices.Node.Attr("batch_dims").GetI() == 0
}
