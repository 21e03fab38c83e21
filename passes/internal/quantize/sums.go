package quantize

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// isIntegerProduct reports whether a node is TensorFlow's matrix product with int32 sums.
func isIntegerProduct(n *graph.Node) bool {
	return n.Is("MatMul", "BatchMatMulV2", "BatchMatMulV3") && n.NumInputs() == 2 && n.Output(0).DType() == tensor.Int32
}

func isByte(value graph.Output) bool {
	return value.DType() == tensor.Int8 || value.DType() == tensor.Uint8
}

// narrowForm returns the 8-bit value that an operand is, or was cast from. A constant that fits is returned as a tensor.
func narrowForm(value graph.Output) (graph.Output, *tensor.Tensor, bool) {
	if value.Is("Cast") && isByte(value.Node.Input(0)) {
		value = value.Node.Input(0)
	}
	constant := value.Constant()
	if isByte(value) || constant == nil || constant.DType() != tensor.Int32 {
		return value, nil, isByte(value)
	}
	levels := make([]int8, constant.Len())
	for i, level := range tensor.Flat[int32](constant) {
		levels[i] = int8(level)
		if int32(levels[i]) != level {
			return value, nil, false
		}
	}
	return value, shaped(levels, constant.Shape()...), true
}

// narrowIntegerProduct turns a product of 8-bit values into the op that does not widen them.
func narrowIntegerProduct(r *rewrite.Rewriter, n *graph.Node) {
	operands := make([]graph.Output, 2)
	constants := make([]*tensor.Tensor, 2)
	for i := range operands {
		var ok bool
		operands[i], constants[i], ok = narrowForm(n.Input(i))
		rank := r.Of(n.Input(i)).Rank()
		if !ok || rank < 2 || n.Is("MatMul") && rank != 2 || !r.CanRun(fused.OpIntegerMatMul) || !r.CanRun("Transpose") {
			return
		}
	}
	for i, flags := range [][2]string{{"transpose_a", "adj_x"}, {"transpose_b", "adj_y"}} {
		if constants[i] != nil {
			operands[i] = r.Constant(n, "levels", constants[i])
		}
		if n.Attr(flags[0]).GetB() || n.Attr(flags[1]).GetB() {
			operands[i] = transposed(r, n, operands[i], r.Of(n.Input(i)).Rank())
		}
		none, _ := tensor.New(operands[i].DType(), 0)
		operands = append(operands, r.Constant(n, "zero", none))
	}
	rewrite.Replace(n, fused.OpIntegerMatMul, nil, operands...)
}

// transposed swaps the last two axes of 8-bit values.
func transposed(r *rewrite.Rewriter, user *graph.Node, value graph.Output, rank int) graph.Output {
	if constant := value.Constant(); constant != nil && rank == 2 {
		rows, cols := constant.Dim(0), constant.Dim(1)
		swapped, _ := tensor.New(constant.DType(), cols, rows)
		to := swapped.Bytes()
		for i, level := range constant.Bytes() {
			to[i%cols*rows+i/cols] = level
		}
		return r.Constant(user, "transposed", swapped)
	}
	order := make([]int, rank)
	for axis := range order {
		order[axis] = axis
	}
	slices.Reverse(order[rank-2:])
	return r.Add(user, "transposed", "Transpose", nil, value, r.Constant(user, "order", rewrite.Int32Vector(order...)))
}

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
	quantize := sums.Node.Input(fused.DataInput).Node
	if !quantize.Is(fused.OpDynamicQuantize) || sums.Node.Input(fused.DataInput) != quantize.Output(0) || sums.Node.Input(fused.DataZeroInput) != quantize.Output(2) {
		return
	}
	scale := otherFactor(scales, func(value graph.Output) bool { return value == quantize.Output(1) })
	weights, ok := centeredWeights(sums.Node)
	if scale == nil || !ok {
		return
	}
	rank := r.Of(quantize.Input(0)).Rank()
	steps, ok := perColumn(tensor.Flat[float32](scale), scale.Shape(), weights.Shape()[weights.Rank()-1:], rank)
	op, attrs := fused.OpMatMul, fused.Attrs(fused.MatMul{ContractDims: 1})
	if sums.Is(fused.OpIntegerConv) {
		conv, err := fused.Read[fused.Conv](sums.Node.Attrs())
		conv.InputShape = r.Of(quantize.Input(0)).Partial()
		op, attrs = fused.OpConv, fused.Attrs(conv)
		ok = ok && err == nil
	}
	if !ok || rank < 2 || !r.CanRun(op) {
		return
	}
	x := r.Add(n, "input", fused.OpDequantize, nil, quantize.Outputs()...)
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
