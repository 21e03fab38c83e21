package passes

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

// fuseJoins saves the copy that a concatenation is. Embedding look-ups write straight into their places
// in it. One that is only normalised and extended, as in a DenseNet, is never made: each normalisation
// reads its parts.
var fuseJoins = atEachBackward(fuseJoin, "ConcatV2", "Pack", opScaleShift)

// maxJoinedConcats bounds the concatenations that one rewrite looks through.
const maxJoinedConcats = 64

func fuseJoin(r *rewriter, n *graph.Node) {
	if !r.canRun(opJoin) {
		return
	}
	root, attrs := n, attrsOf()
	if n.Is(opScaleShift) {
		root, attrs = n.Input(0).Node, attrsOf("activation", n.Attr("activation"), "alpha", n.Attr("alpha"))
		if !r.needsOnlyParts(root, new(maxJoinedConcats)) || !r.hasCoefficientRows(n) {
			return
		}
	}
	var parts, indices []graph.Output
	var tables []int
	for i, part := range r.joinedParts(root, new(maxJoinedConcats)) {
		if r.isLookUp(part) && isPrivate(part) {
			tables, indices, part = append(tables, i), append(indices, part.Node.Input(1)), part.Node.Input(0)
		}
		parts = append(parts, part)
	}
	if len(tables) == 0 && root == n {
		return
	}
	coefficients := n.Inputs()[1:]
	if root == n {
		absent := r.constant(n, "absent", tensor.Vector[float32]())
		coefficients = []graph.Output{absent, absent}
	}
	indexTypes := make([]tensor.DType, len(indices))
	for i, index := range indices {
		indexTypes[i] = index.DType()
	}
	attrs.Set("N", len(parts))
	attrs.Set("Tindices", indexTypes)
	attrs.Set("tables", tables)
	attrs.Set("stacks", root.Is("Pack"))
	r.replace(n, opJoin, attrs, slices.Concat(parts, indices, coefficients)...)
}

// hasCoefficientRows reports whether a scale-shift has both a scale and a shift for each channel.
func (r *rewriter) hasCoefficientRows(n *graph.Node) bool {
	channels := r.Of(n.Input(0)).Dim(-1)
	return channels.Is(len(floatsOf(n.Input(1)))) && channels.Is(len(floatsOf(n.Input(2))))
}

// joinsRows reports whether n concatenates float32 parts along their last axis, or stacks them before it.
func (r *rewriter) joinsRows(n *graph.Node) bool {
	if !n.Is("ConcatV2", "Pack") || !isFloat32(n.Output(0)) || hasControlEdges(n) {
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
func (r *rewriter) needsOnlyParts(n *graph.Node, budget *int) bool {
	*budget--
	return *budget >= 0 && n.Is("ConcatV2") && r.joinsRows(n) && !slices.ContainsFunc(n.Uses(), func(use graph.Use) bool {
		return !use.Node.Is(opScaleShift) && !r.needsOnlyParts(use.Node, budget)
	})
}

// joinedParts returns the parts of n, looking through the concatenations that need not be made.
func (r *rewriter) joinedParts(n *graph.Node, budget *int) (parts []graph.Output) {
	if !r.joinsRows(n) {
		return nil
	}
	if n.Is("Pack") {
		return n.Inputs()
	}
	for _, part := range n.Inputs()[:n.NumInputs()-1] {
		if *budget > 0 && r.needsOnlyParts(part.Node, new(maxJoinedConcats)) {
			*budget--
			parts = append(parts, r.joinedParts(part.Node, budget)...)
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

// isLookUp reports whether value is rows gathered from a matrix.
func (r *rewriter) isLookUp(value graph.Output) bool {
	n := value.Node
	if !n.Is("GatherV2") || n.Attr("batch_dims").GetI() != 0 || n.Input(1).DType() == tensor.Int16 {
		return false
	}
	axis, known := r.Of(n.Input(2)).Int()
	return known && axis == 0 && r.Of(n.Input(0)).Rank() == 2
}
