package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// HoistSlices spares a layer the rows that nothing reads: a classifier uses one token of its encoder's last layer,
// and generation the last logits of its prompt. Users come first, so a slice climbs through a chain of layers.
var HoistSlices = atEachBackward(hoistSlice, fused.OpMatMul, fused.OpLayerNorm, "AddV2")

var sliceMasks = []string{"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}

func hoistSlice(r *rewrite.Rewriter, n *graph.Node) {
	uses := slices.Clone(n.Uses())
	rank := r.Of(n.Output(0)).Rank()
	if len(uses) == 0 || rewrite.HasControlEdges(n) || !rewrite.IsFloat32(n.Output(0)) {
		return
	}
	pick := uses[0].Node
	for _, use := range uses {
		if use.Input != 0 || !picksRows(r, use.Node, rank) || !isSamePick(pick, use.Node) {
			return
		}
	}
	rowInputs := inputsWithRows(r, n)
	if rowInputs == nil {
		return
	}
	inputs := slices.Clone(n.Inputs())
	for _, i := range rowInputs {
		inputs[i] = r.Add(n, "rows", pick.Op(), withoutHints(pick), append([]graph.Output{inputs[i]}, pick.Inputs()[1:]...)...)
	}
	picked := r.Add(n, "picked", n.Op(), withoutHints(n), inputs...)
	for _, use := range uses {
		r.Bypass(use.Node, picked)
	}
}

// picksRows reports whether a node takes whole rows, at constant positions, from a tensor of that rank.
func picksRows(r *rewrite.Rewriter, n *graph.Node, rank int) bool {
	if !n.Is("GatherV2", "StridedSlice") || rewrite.HasControlEdges(n) || slices.ContainsFunc(n.Inputs()[1:], rewrite.IsNoPlainConstant) {
		return false
	}
	if n.Is("GatherV2") {
		axis, ok := r.Of(n.Input(2)).Ints()
		return ok && len(axis) == 1 && axis[0] >= 0 && axis[0] < rank-1 && n.Attr("batch_dims").GetI() == 0 && r.Of(n.Input(1)).Rank() == 0
	}
	steps, ok := r.Of(n.Input(3)).Ints()
	if !ok || len(steps) == 0 || n.Attr("ellipsis_mask").GetI()|n.Attr("new_axis_mask").GetI() != 0 {
		return false
	}
	last := len(steps) - 1
	isWhole := n.Attr("begin_mask").GetI() & n.Attr("end_mask").GetI() &^ n.Attr("shrink_axis_mask").GetI()
	return len(steps) < rank || len(steps) == rank && steps[last] == 1 && isWhole>>last&1 == 1
}

func isSamePick(a, b *graph.Node) bool {
	differs := func(mask string) bool { return a.Attr(mask).GetI() != b.Attr(mask).GetI() }
	return a.Op() == b.Op() && slices.Equal(a.Inputs()[1:], b.Inputs()[1:]) && !slices.ContainsFunc(sliceMasks, differs)
}

// inputsWithRows returns the inputs that have a row for each row of n's result, or nil if n mixes or broadcasts rows.
func inputsWithRows(r *rewrite.Rewriter, n *graph.Node) []int {
	inputs := []int{fused.DataInput}
	if n.Is("AddV2") {
		inputs = append(inputs, 1)
	}
	if product, ok := read[fused.MatMul](n, fused.OpMatMul); ok {
		if product.ContractDims != 1 || r.Of(n.Input(fused.WeightsInput)).Rank() != 2 {
			return nil
		}
		if product.HasResidual {
			inputs = append(inputs, fused.ResidualInput)
		}
	}
	rows := r.Of(n.Output(0)).Splice(-1, 1)
	for _, i := range inputs {
		if n.Input(i).IsRef() || !r.Of(n.Input(i)).Splice(-1, 1).SameShape(rows) {
			return nil
		}
	}
	return inputs
}
