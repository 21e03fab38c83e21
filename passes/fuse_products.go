package passes

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/shapes"
)

// The inputs of the fused convolutions and of the fused product, after the data.
const (
	weightsInput = 1 + iota
	scaleInput
	biasInput
	residualInput
)

var batchMatMulOps = []string{"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}

// fuseProducts turns each convolution or product with constant weights into the op that can take an epilogue.
var fuseProducts = atEach(fuseProduct,
	append([]string{"Conv2D", "DepthwiseConv2dNative", "MatMul", "Einsum", "Reshape"}, batchMatMulOps...)...)

func fuseProduct(r *rewriter, n *graph.Node) {
	if n.Is("Reshape") {
		r.fuseTensordot(n)
		return
	}
	x, weights := n.Input(0), n.Input(1)
	if n.NumInputs() != 2 || !isFloat32(n.Output(0)) || !isFloat32(x) || len(floatsOf(weights)) == 0 {
		return
	}
	op, attrs := r.fusedProduct(n)
	if attrs != nil && r.canRun(op) {
		r.replace(n, op, attrs, x, weights, r.vector(n, "scale", nil), r.vector(n, "shift", nil))
	}
}

// fusedProduct returns the fused op that equals n, with its attributes, or nil ones if there is none.
func (r *rewriter) fusedProduct(n *graph.Node) (string, opmeta.Attrs) {
	x, weightsRank := r.Of(n.Input(0)), n.Input(1).Constant().Rank()
	switch {
	case n.Is("Conv2D", "DepthwiseConv2dNative"):
		if weightsRank != 4 || !isChannelsLast(n) {
			return "", nil
		}
		attrs := opmeta.Attrs{}
		for _, name := range []string{"strides", "dilations", "padding", "explicit_paddings"} {
			attrs[name] = n.Attr(name)
		}
		if n.Is("DepthwiseConv2dNative") {
			return opDepthwise, attrs
		}
		attrs.Set("input_shape", x.Partial())
		return opConv, attrs
	case n.Is("Einsum"):
		return opMatMul, r.einsumAsTensordot(n)
	case weightsRank != 2 || x.Rank() < 2 || n.Attr("transpose_a").GetB() || n.Attr("adj_x").GetB():
	case x.Rank() == 2 || n.Is("BatchMatMulV2", "BatchMatMulV3"):
		return opMatMul, attrsOf("transpose_b", n.Attr("transpose_b").GetB() || n.Attr("adj_y").GetB())
	}
	return "", nil
}

// einsumAsTensordot recognises equations such as "abc,cde->abde".
func (r *rewriter) einsumAsTensordot(n *graph.Node) opmeta.Attrs {
	equation, ok := r.Equation(n)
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
			return attrsOf("contract_dims", contracted, "transpose_b", transposed)
		}
	}
	return nil
}

// fuseTensordot removes the reshapes with which tf.tensordot makes a matrix of its input, and
// restores the product's shape.
func (r *rewriter) fuseTensordot(n *graph.Node) {
	product := n.Input(0).Node
	if !product.Is(opMatMul) || !isPrivate(n.Input(0)) || product.NumInputs() > residualInput || !product.Input(0).Is("Reshape") {
		return
	}
	x := product.Input(0).Node.Input(0)
	whole, matrix, result := r.Of(x), r.Of(product.Input(0)), r.Of(n.Input(0))
	if whole.Rank() < 1 || matrix.Rank() != 2 || result.Rank() != 2 || whole.Dim(-1) != matrix.Dim(1) ||
		product.Attr("contract_dims").GetI() != 1 {
		return
	}
	restored := shapes.Fact{Ranked: true, Dims: append(slices.Clone(whole.Dims[:whole.Rank()-1]), result.Dim(1))}
	if restored.SameShape(r.Of(n.Output(0))) {
		r.replace(n, opMatMul, product.Attrs(), slices.Concat([]graph.Output{x}, product.Inputs()[1:])...)
	}
}
