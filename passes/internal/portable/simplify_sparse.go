package portable

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// simplifySparseReshape removes the flattening to a matrix of what is a matrix already.
func simplifySparseReshape(r *rewrite.Rewriter, n *graph.Node) {
	from, to := r.Of(n.Input(1)), r.Of(n.Input(2))
	isSame := len(from.Values) > 0 && slices.Equal(from.Values, to.Values) && from.SameShape(to) && from.Rank() == 1
	isValid := r.Of(n.Input(0)).Rank() == 2 && r.Of(n.Input(0)).Dim(1) == from.Dim(0)
	if isSame && isValid && !slices.ContainsFunc(from.Values, func(size opmeta.Dim) bool { return !size.IsSize() }) && !rewrite.HasControlEdges(n) {
		n.ReplaceWith([]graph.Output{n.Input(0), n.Input(1)}, nil)
	}
}

// simplifySparseSegments reads the rows of a table directly, where they were first made unique and gathered.
func simplifySparseSegments(r *rewrite.Rewriter, n *graph.Node) {
	gather, places := n.Input(0).Node, n.Input(1)
	if !gather.Is("GatherV2") || !places.Is("Unique") || places.Index != 1 || gather.Input(1) != places.Node.Output(0) {
		return
	}
	ids := places.Node.Input(0)
	axis, isKnown := r.Of(gather.Input(2)).Int()
	if isKnown && axis == 0 && gather.Attr("batch_dims").GetI() == 0 && ids.DType() != tensor.Int16 && rewrite.IsPrivate(n.Input(0)) && !gather.Input(0).IsRef() {
		rewrite.Replace(n, n.Op(), nil, gather.Input(0), ids, n.Input(2))
	}
}
