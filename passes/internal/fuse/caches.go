package fuse

import (
	"math/bits"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// Caches lets a decoder update its cache of keys and values in place. Transformers appends a token's to the cache,
// cuts both out of the result again, and only then writes one into the other.
var Caches = atEach(bypassRejoining, "StridedSlice")

func bypassRejoining(r *rewrite.Rewriter, n *graph.Node) {
	axis, isPrefix, ok := endSliceOf(r, n)
	if !ok {
		return
	}
	whole := n.Input(0).Node
	result := r.Of(n.Output(0))
	if !whole.Is("Pack") {
		if part, ok := endPartOf(r, whole, axis, isPrefix, result); ok {
			r.Bypass(n, part)
		}
		return
	}
	if whole.Attr("axis").GetI() != 0 || rewrite.HasControlEdges(whole) {
		return
	}
	parts := make([]graph.Output, whole.NumInputs())
	for i, stacked := range whole.Inputs() {
		if parts[i], ok = endPartOf(r, stacked.Node, axis-1, isPrefix, result.Splice(0, 1)); !ok {
			return
		}
	}
	unpack := parts[0].Node
	if unpack.Is("Unpack") && unpack.Attr("axis").GetI() == 0 && !rewrite.HasControlEdges(unpack) && isEveryOutput(unpack, parts) {
		r.Bypass(n, unpack.Input(0))
		return
	}
	rewrite.Replace(n, "Pack", nil, parts...)
}

func isEveryOutput(n *graph.Node, values []graph.Output) bool {
	for i, value := range values {
		if value.Node != n || value.Index != i {
			return false
		}
	}
	return len(values) == n.NumOutputs() && !n.Input(0).IsRef()
}

// endSliceOf finds the one axis of which a StridedSlice takes only the start, or only the end.
func endSliceOf(r *rewrite.Rewriter, n *graph.Node) (axis int, isPrefix, ok bool) {
	steps, ok := r.Of(n.Input(3)).Ints()
	reshapes := n.Attr("ellipsis_mask").GetI() | n.Attr("new_axis_mask").GetI() | n.Attr("shrink_axis_mask").GetI()
	if !ok || reshapes != 0 || slices.ContainsFunc(steps, func(step int) bool { return step != 1 }) {
		return 0, false, false
	}
	fromStart, toEnd := n.Attr("begin_mask").GetI(), n.Attr("end_mask").GetI()
	cut := ^(fromStart & toEnd) & (1<<len(steps) - 1)
	axis = bits.TrailingZeros64(uint64(cut))
	return axis, fromStart&cut != 0, bits.OnesCount64(uint64(cut)) == 1 && (fromStart|toEnd)&cut != 0
}

// endPartOf returns the first or last part of a concatenation along axis, if it has the wanted shape and the
// concatenation cannot fail.
func endPartOf(r *rewrite.Rewriter, concat *graph.Node, axis int, isFirst bool, want opmeta.Fact) (part graph.Output, ok bool) {
	if !concat.Is("ConcatV2") || rewrite.HasControlEdges(concat) || axis < 0 {
		return part, false
	}
	parts := concat.Inputs()[:concat.NumInputs()-1]
	along, ok := r.Of(concat.Input(len(parts))).Ints()
	if !ok || len(along) != 1 || along[0] != axis && along[0] != axis-want.Rank() {
		return part, false
	}
	for _, other := range parts {
		if other.IsRef() || !r.Of(other).Splice(axis, 1).SameShape(want.Splice(axis, 1)) {
			return part, false
		}
	}
	part = parts[len(parts)-1]
	if isFirst {
		part = parts[0]
	}
	return part, r.Of(part).SameShape(want)
}

// AppendedKeys lets the attention of a few queries read a cache and the new keys and values where they lie, if it is all that
// needs them joined.
var AppendedKeys = atEach(func(r *rewrite.Rewriter, n *graph.Node) {
	const fewKeys = 4 // Each appended key is a call of a vector routine.
	op, ok := read[fused.Attention](n, fused.OpAttention)
	if !ok || op.HasAppended {
		return
	}
	_, positions := op.Axes()
	cachedKeys, newKeys, areKeysJoined := twoPartsOf(r, n.Input(fused.KeyInput), positions)
	cachedValues, newValues, areValuesJoined := twoPartsOf(r, n.Input(fused.ValueInput), positions)
	if !areKeysJoined || !areValuesJoined {
		return
	}
	count, isKnown := r.Of(newKeys).Dim(positions).Value()
	if !isKnown || count > fewKeys || !r.Of(newValues).Dim(positions).Is(count) {
		return
	}
	inputs := append(slices.Clone(n.Inputs()), newKeys, newValues)
	inputs[fused.KeyInput], inputs[fused.ValueInput] = cachedKeys, cachedValues
	op.HasAppended = true
	rewrite.Replace(n, fused.OpAttention, fused.Attrs(op), inputs...)
}, fused.OpAttention)

// twoPartsOf takes apart a private concatenation of two tensors of rank 4 along an axis.
func twoPartsOf(r *rewrite.Rewriter, value graph.Output, axis int) (first, second graph.Output, ok bool) {
	concat := value.Node
	if !concat.Is("ConcatV2") || concat.NumInputs() != 3 || !rewrite.IsPrivate(value) || rewrite.HasControlEdges(concat) {
		return first, second, false
	}
	first, second = concat.Input(0), concat.Input(1)
	along, ok := r.Of(concat.Input(2)).Int()
	return first, second, ok && (along == axis || along == axis-4) && r.Of(first).Rank() == 4 && r.Of(second).Rank() == 4 &&
		!first.IsRef() && !second.IsRef()
}
