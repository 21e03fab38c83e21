package quantize

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// floatsOfLevels returns 8-bit values as floats, and nil for anything else.
func floatsOfLevels(t *tensor.Tensor) []float32 {
	if t == nil || t.DType() != tensor.Int8 && t.DType() != tensor.Uint8 {
		return nil
	}
	floats := make([]float32, t.Len())
	if t.DType() == tensor.Uint8 {
		simd.Best().Uint8ToFloat(floats, t.Bytes())
		return floats
	}
	for i, level := range tensor.Flat[int8](t) {
		floats[i] = float32(level)
	}
	return floats
}

// perColumn spreads a constant over columns, the last sizes of a result of some rank. It must be one value, or have
// their shape.
func perColumn(values []float32, shape, columns tensor.Shape, rank int) ([]float32, bool) {
	if len(values) == 1 {
		return slices.Repeat(values, columns.Len()), len(shape) <= rank
	}
	extra := len(shape) - len(columns)
	return values, len(values) == columns.Len() && extra >= 0 && len(shape) <= rank && shape[extra:].Equal(columns)
}

// otherFactor returns the float32 constant by which a Mul multiplies the value that isFactor accepts.
func otherFactor(product graph.Output, isFactor func(graph.Output) bool) *tensor.Tensor {
	for side := 0; side < 2 && product.Is("Mul"); side++ {
		if other := product.Node.Input(1 - side); isFactor(product.Node.Input(side)) && len(rewrite.FloatsOf(other)) > 0 {
			return other.Constant()
		}
	}
	return nil
}

// recognizeScaledSums matches Cast(sums of dynamically quantised data and constant weights) * (its scale * theirs).
func recognizeScaledSums(r *rewrite.Rewriter, n *graph.Node) {
	floats, scales := n.Input(0), n.Input(1)
	if !floats.Is("Cast") {
		floats, scales = scales, floats
	}
	sums := floats.Node.Input(0)
	if !floats.Is("Cast") || !rewrite.IsFloat32(floats) || !sums.Is(fused.OpIntegerMatMul, fused.OpIntegerConv) || sums.Node.IsOpaque() {
		return
	}
	levels := sums.Node.Input(fused.DataInput)
	quantize := dynamicSource(levels)
	if quantize == nil || sums.Node.Input(fused.DataZeroInput) != quantize.Output(2) {
		return
	}
	scale := otherFactor(scales, func(value graph.Output) bool { return value == quantize.Output(1) })
	weights, ok := centeredWeights(sums.Node)
	if scale == nil || !ok {
		return
	}
	rank := r.Of(levels).Rank()
	steps, ok := perColumn(tensor.Flat[float32](scale), scale.Shape(), weights.Shape()[weights.Rank()-1:], rank)
	op, attrs := fused.OpMatMul, fused.Attrs(fused.MatMul{ContractDims: 1})
	if sums.Is(fused.OpIntegerConv) {
		conv, err := fused.Read[fused.Conv](sums.Node.Attrs())
		conv.InputShape = r.Of(levels).Partial()
		op, attrs = fused.OpConv, fused.Attrs(conv)
		ok = ok && err == nil
	}
	if !ok || rank < 2 || !r.CanRun(op) {
		return
	}
	x := r.Add(n, "input", fused.OpDequantize, nil, levels, quantize.Output(1), quantize.Output(2))
	rewrite.Replace(n, op, attrs, x, r.Constant(n, "weights", weights), r.Constant(n, "scale", tensor.Vector(steps...)), r.Constant(n, "shift", tensor.Vector[float32]()))
}

// centeredWeights returns the constant weights of an integer product or convolution, less their zero points.
func centeredWeights(n *graph.Node) (*tensor.Tensor, bool) {
	levels := n.Input(fused.WeightsInput).Constant()
	zero := n.Input(fused.WeightsZeroInput).Constant()
	rank := 2
	if n.Is(fused.OpIntegerConv) {
		rank = 4
	}
	if levels == nil || zero == nil || levels.Rank() != rank || levels.Len() == 0 {
		return nil, false
	}
	weights := floatsOfLevels(levels)
	if zero.Len() > 0 {
		zeros, ok := perColumn(floatsOfLevels(zero), zero.Shape(), levels.Shape()[rank-1:], rank)
		if !ok {
			return nil, false
		}
		simd.Best().Sub.MatrixRow(weights, weights, zeros)
	}
	return shaped(weights, levels.Shape()...), true
}
