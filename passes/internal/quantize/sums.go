package quantize

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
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
	var operands, zeros [2]graph.Output
	var constants [2]*tensor.Tensor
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
		zeros[i] = r.Constant(n, "zero", none)
	}
	rewrite.Replace(n, fused.OpIntegerMatMul, nil, operands[0], operands[1], zeros[0], zeros[1])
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
