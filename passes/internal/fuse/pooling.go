package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// HoistPooling averages before a pointwise convolution instead of after it. Both are linear, so the result is
// the same, and the convolution has fewer pixels.
var HoistPooling = atEach(hoistPool, "AvgPool")

func hoistPool(r *rewrite.Rewriter, pool *graph.Node) {
	producer := pool.Input(0).Node
	conv, ok := pointwiseOf(producer)
	if !ok || conv.HasResidual || !conv.Activation.IsIdentity() || conv.Window.IsStrided() || !rewrite.IsPrivate(pool.Input(0)) {
		return
	}
	if pooling, ok := windowOf(pool); !ok || !pooling.IsStrided() || r.IsExactMath() {
		return
	}
	inputs := slices.Clone(producer.Inputs())
	inputs[fused.DataInput] = r.Add(pool, "pooled", "AvgPool", withoutHints(pool), inputs[fused.DataInput])
	replaceConv(r, pool, conv, inputs...)
}
