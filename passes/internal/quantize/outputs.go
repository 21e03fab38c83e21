package quantize

import (
	"maps"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// producerOf returns the node whose result only a quantising node reads, perhaps moved, and that node's scheme.
func producerOf(quantize *graph.Node) (*graph.Node, scheme, bool) {
	s, ok := schemeOfConversion(quantize)
	value := quantize.Input(0)
	isOwn := func(value graph.Output) bool {
		return rewrite.IsPrivate(value) && !value.Node.IsOpaque() && !rewrite.HasControlEdges(value.Node)
	}
	for value.Is(movingOps...) && isOwn(value) {
		value = value.Node.Input(0)
	}
	return value.Node, s, ok && quantize.Output(0).DType() == tensor.Uint8 && isOwn(value)
}

// giveLevels makes an epilogue round its result. It reports false if it cannot.
func giveLevels(then *fused.QuantizedEpilogue, s scheme) bool {
	then.OutputType = tensor.Uint8
	then.OutputStep = s.step
	then.OutputZero = int(s.zero)
	_, _, isClamp := then.Activation.Bounds()
	return isClamp
}

// replaceQuantize puts a layer that gives levels in the place of a quantising node and its producer.
func replaceQuantize(r *rewrite.Rewriter, quantize, producer *graph.Node, op string, attrs opmeta.Attrs, inputs []graph.Output) {
	name := producer.Name()
	levels := r.Add(producer, "levels", op, attrs, inputs...)
	var move func(value graph.Output) graph.Output
	move = func(value graph.Output) graph.Output {
		if value.Node == producer {
			return levels
		}
		return moved(r, value.Node, move(value.Node.Input(0)))
	}
	result := move(quantize.Input(0))
	// The quantising node keeps its name and what is known of it.
	rewrite.Replace(quantize, result.Node.Op(), result.Node.Attrs(), result.Node.Inputs()...)
	r.Function.Remove(result.Node)
	if result != levels {
		levels.Node.Rename(name)
	}
}

// quantizeOutput moves a quantising node into the layer before it.
func quantizeOutput(r *rewrite.Rewriter, n *graph.Node) {
	producer, s, ok := producerOf(n)
	if !ok || !producer.Is(fused.OpQuantizedMatMul, fused.OpQuantizedConv) {
		return
	}
	op, err := fused.Read[fused.QuantizedMatMul](producer.Attrs())
	weights := producer.Input(fused.WeightsInput).Constant()
	if err != nil || weights == nil || weights.Rank() < op.ContractDims || !giveLevels(&op.QuantizedEpilogue, s) {
		return
	}
	if len(op.ResidualTypes) > 0 && !productShape(r, producer, op.ContractDims, weights.Shape()).SameShape(r.Of(producer.Input(fused.LayerResidualInput))) {
		return
	}
	attrs := maps.Clone(producer.Attrs())
	maps.Copy(attrs, fused.Attrs(op.QuantizedEpilogue))
	replaceQuantize(r, n, producer, producer.Op(), attrs, producer.Inputs())
}

// quantizeDepthwise gives 8 bits to a depthwise convolution whose result is wanted in them.
func quantizeDepthwise(r *rewrite.Rewriter, n *graph.Node) {
	producer, s, ok := producerOf(n)
	if !ok || !producer.Is(fused.OpDepthwise) {
		return
	}
	l, ok := layerOf(producer)
	then := fused.QuantizedEpilogue{Activation: l.Activation}
	if !ok || !giveLevels(&then, s) {
		return
	}
	c, ok := choose(r, &l)
	if !ok || c.scheme == nil {
		return
	}
	attrs := fused.Attrs(fused.QuantizedConv{QuantizedEpilogue: then, Window: l.window})
	attrs.Set("Tin", tensor.Uint8)
	replaceQuantize(r, n, producer, fused.OpQuantizedDepthwise, attrs, c.inputs(r, &l))
}
