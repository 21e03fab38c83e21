package passes

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
)

// hoistPooling averages before a pointwise convolution instead of after it. Both are linear, so the result is
// the same, and the convolution has fewer pixels.
var hoistPooling = atEach(hoistPool, "AvgPool")

func hoistPool(r *rewriter, pool *graph.Node) {
	conv := pool.Input(0).Node
	if !isPointwise(conv) || !isPrivate(pool.Input(0)) || conv.NumInputs() > residualInput || appliedActivation(conv).name != "" {
		return
	}
	pooling, ok := windowOf(pool)
	if own, _ := windowOf(conv); !ok || slices.Max(pooling.strides) == 1 || slices.Max(own.strides) > 1 {
		return
	}
	attrs, inputs := maps.Clone(pool.Attrs()), slices.Clone(conv.Inputs())
	delete(attrs, "_output_shapes")
	inputs[0] = r.add(pool, "pooled", "AvgPool", attrs, inputs[0])
	attrs = maps.Clone(conv.Attrs())
	delete(attrs, "_output_shapes")
	r.replace(pool, opConv, attrs, inputs...)
	r.hintInputShape(pool)
}
