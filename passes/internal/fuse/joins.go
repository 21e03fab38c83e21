package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// Joins saves the copy that a concatenation is. Embedding look-ups write straight into their places
// in it. One that is only normalised and extended, as in a DenseNet, is never made: each normalisation
// reads its parts.
var Joins = atEachBackward(fuseJoin, "ConcatV2", "Pack", fused.OpScaleShift)

// maxJoinedConcats bounds the concatenations that one rewrite looks through.
const maxJoinedConcats = 64

func fuseJoin(r *rewrite.Rewriter, n *graph.Node) {
	if !r.CanRun(fused.OpJoin) {
		return
	}
	root := n
	scaleShift, isScaled := read[fused.Activate](n, fused.OpScaleShift)
	if isScaled {
		root = n.Input(fused.DataInput).Node
		if !needsOnlyParts(r, root, new(maxJoinedConcats)) || !hasCoefficientRows(r, n) {
			return
		}
	}
	join := fused.Join{Stacks: root.Is("Pack"), Activation: scaleShift.Activation}
	var parts, indices []graph.Output
	for i, part := range joinedParts(r, root, new(maxJoinedConcats)) {
		if isLookUp(r, part) && rewrite.IsPrivate(part) {
			index := part.Node.Input(1)
			indices = append(indices, index)
			join.Tables = append(join.Tables, i)
			join.IndexTypes = append(join.IndexTypes, index.DType())
			part = part.Node.Input(0)
		}
		parts = append(parts, part)
		join.PartTypes = append(join.PartTypes, part.DType())
	}
	if len(indices) == 0 && !isScaled {
		return
	}
	coefficients := n.Inputs()[fused.ChannelScaleInput:]
	if !isScaled {
		absent := r.Constant(n, "absent", tensor.Vector[float32]())
		coefficients = []graph.Output{absent, absent}
	}
	rewrite.Replace(n, fused.OpJoin, fused.Attrs(join), slices.Concat(parts, indices, coefficients)...)
}

// hasCoefficientRows reports whether a scale-shift has both a scale and a shift for each channel.
func hasCoefficientRows(r *rewrite.Rewriter, n *graph.Node) bool {
	channels := r.Of(n.Input(0)).Dim(-1)
	return channels.Is(len(rewrite.FloatsOf(n.Input(1)))) && channels.Is(len(rewrite.FloatsOf(n.Input(2))))
}

// joinsRows reports whether n concatenates float32 parts along their last axis, or stacks them before it.
func joinsRows(r *rewrite.Rewriter, n *graph.Node) bool {
	if !n.Is("ConcatV2", "Pack") || !rewrite.IsFloat32(n.Output(0)) || rewrite.HasControlEdges(n) {
		return false
	}
	rank := r.Of(n.Output(0)).Rank()
	if n.Is("Pack") {
		axis := int(n.Attr("axis").GetI())
		return rank >= 2 && (axis == -2 || axis == rank-2)
	}
	axis, known := r.Of(n.Input(n.NumInputs() - 1)).Int()
	otherRank := func(part graph.Output) bool { return r.Of(part).Rank() != rank }
	return known && rank >= 1 && (axis == -1 || axis == rank-1) && !slices.ContainsFunc(n.Inputs()[:n.NumInputs()-1], otherRank)
}

// needsOnlyParts reports whether n is a concatenation that scale-shifts and more such concatenations alone read.
func needsOnlyParts(r *rewrite.Rewriter, n *graph.Node, budget *int) bool {
	*budget--
	return *budget >= 0 && n.Is("ConcatV2") && joinsRows(r, n) && !slices.ContainsFunc(n.Uses(), func(use graph.Use) bool {
		return !use.Node.Is(fused.OpScaleShift) && !needsOnlyParts(r, use.Node, budget)
	})
}

// joinedParts returns the parts of n, looking through the concatenations that need not be made.
func joinedParts(r *rewrite.Rewriter, n *graph.Node, budget *int) (parts []graph.Output) {
	if !joinsRows(r, n) {
		return nil
	}
	if n.Is("Pack") {
		return n.Inputs()
	}
	for _, part := range n.Inputs()[:n.NumInputs()-1] {
		if *budget > 0 && needsOnlyParts(r, part.Node, new(maxJoinedConcats)) {
			*budget--
			parts = append(parts, joinedParts(r, part.Node, budget)...)
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

// isLookUp reports whether value is rows gathered from a matrix, by a node whose first inputs are that and the indices.
func isLookUp(r *rewrite.Rewriter, value graph.Output) bool {
	n := value.Node
	if join, isJoin := read[fused.Join](n, fused.OpJoin); isJoin {
		isPlain := !join.Stacks && join.Activation.IsIdentity() && r.Of(n.Input(join.ScaleInput())).Dim(0).Is(0)
		return isPlain && join.Parts() == 1 && len(join.Tables) == 1
	}
	return rewrite.GathersRows(n) && r.Of(n.Input(0)).Rank() == 2
}
