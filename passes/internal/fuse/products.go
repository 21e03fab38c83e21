package fuse

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/einsum"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

var batchMatMulOps = []string{"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}

// Products turns each convolution or product with constant weights into the op that can take an epilogue.
var Products = atEach(fuseProduct,
	append([]string{"Conv2D", "DepthwiseConv2dNative", "MatMul", "Einsum", "Reshape"}, batchMatMulOps...)...)

func fuseProduct(r *rewrite.Rewriter, n *graph.Node) {
	if n.Is("Reshape") {
		fuseTensordot(r, n)
		return
	}
	x, weights := n.Input(0), n.Input(1)
	if n.NumInputs() != 2 || !rewrite.IsFloat32(n.Output(0)) || !rewrite.IsFloat32(x) || len(rewrite.FloatsOf(weights)) == 0 {
		return
	}
	if n.Is("BatchMatMulV2", "BatchMatMulV3") {
		dropUnitBatch(r, n)
		weights = n.Input(1)
	}
	op, attrs := fusedProduct(r, n)
	if attrs != nil && r.CanRun(op) {
		rewrite.Replace(n, op, attrs, x, weights, vector(r, n, "scale", nil), vector(r, n, "shift", nil))
	}
}

// dropUnitBatch makes a matrix of weights such as [1, vocabulary, width], if their batch would only be broadcast.
func dropUnitBatch(r *rewrite.Rewriter, n *graph.Node) {
	weights := n.Input(1).Constant()
	rank := weights.Rank()
	if rank <= 2 || rank > r.Of(n.Input(0)).Rank() || weights.Len() != weights.Dim(-2)*weights.Dim(-1) {
		return
	}
	shape := weights.Shape()[rank-2:]
	matrix := r.Derive(weights, "view "+shape.String(), func() *tensor.Tensor {
		view, _ := weights.Reshape(shape...) // It has as many elements.
		return view
	})
	rewrite.Replace(n, n.Op(), withoutHints(n), n.Input(0), r.Constant(n, "matrix", matrix))
}

// fusedProduct returns the fused op that equals n, with its attributes, or nil ones if there is none.
func fusedProduct(r *rewrite.Rewriter, n *graph.Node) (string, opmeta.Attrs) {
	x := r.Of(n.Input(0))
	weightsRank := n.Input(1).Constant().Rank()
	switch {
	case n.Is("Conv2D", "DepthwiseConv2dNative"):
		w, ok := windowOf(n)
		if !ok || weightsRank != 4 {
			return "", nil
		}
		if n.Is("DepthwiseConv2dNative") {
			return fused.OpDepthwise, fused.Attrs(fused.DepthwiseConv{Window: w})
		}
		return fused.OpConv, fused.Attrs(fused.Conv{Window: w, InputShape: x.Partial()})
	case n.Is("Einsum"):
		return fused.OpMatMul, einsumAsTensordot(r, n)
	case weightsRank != 2 || x.Rank() < 2 || n.Attr("transpose_a").GetB() || n.Attr("adj_x").GetB():
	case x.Rank() == 2 || n.Is("BatchMatMulV2", "BatchMatMulV3"):
		return fused.OpMatMul, fused.Attrs(fused.MatMul{ContractDims: 1, TransposeB: n.Attr("transpose_b").GetB() || n.Attr("adj_y").GetB()})
	}
	return "", nil
}

// einsumAsTensordot recognises equations such as "abc,cde->abde".
func einsumAsTensordot(r *rewrite.Rewriter, n *graph.Node) opmeta.Attrs {
	equation, ok := einsum.LabelsOf(n.Attrs(), r.Inputs(n)...)
	if !ok || !r.Of(n.Input(0)).Ranked || !distinct(equation.Inputs[0]) || !distinct(equation.Inputs[1]) || !distinct(equation.Output) {
		return nil
	}
	a, b := equation.Inputs[0], equation.Inputs[1]
	transposed := len(b) == 2 && strings.HasSuffix(a, b[1:]) && !strings.Contains(a, b[:1])
	if transposed {
		b = b[1:] + b[:1]
	}
	for contracted := 1; contracted < len(b) && contracted <= len(a); contracted++ {
		if lead, ok := strings.CutSuffix(a, b[:contracted]); ok && equation.Output == lead+b[contracted:] {
			return fused.Attrs(fused.MatMul{ContractDims: contracted, TransposeB: transposed})
		}
	}
	return nil
}

// fuseTensordot removes the reshapes with which tf.tensordot makes a matrix of its input, and
// restores the product's shape.
func fuseTensordot(r *rewrite.Rewriter, n *graph.Node) {
	product := n.Input(0).Node
	op, ok := read[fused.MatMul](product, fused.OpMatMul)
	if !ok || op.HasResidual || op.ContractDims != 1 || !rewrite.IsPrivate(n.Input(0)) || !product.Input(0).Is("Reshape") {
		return
	}
	x := product.Input(0).Node.Input(0)
	whole := r.Of(x)
	matrix := r.Of(product.Input(0))
	result := r.Of(n.Input(0))
	if whole.Rank() < 1 || matrix.Rank() != 2 || result.Rank() != 2 || whole.Dim(-1) != matrix.Dim(1) {
		return
	}
	restored := whole.Splice(-1, 1, result.Dim(1))
	if restored.SameShape(r.Of(n.Output(0))) {
		rewrite.Replace(n, fused.OpMatMul, product.Attrs(), slices.Concat([]graph.Output{x}, product.Inputs()[1:])...)
	}
}
