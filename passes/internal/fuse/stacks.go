package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// DenseStacks makes one op of dense layers that each read only the one before.
var DenseStacks = atEachBackward(fuseDenseStack, fused.OpMatMul)

// maxStackedWeights bounds a layer of a stack. Larger ones gain nothing, and are packed in parallel and
// profiled apart if they stay ops of their own.
const maxStackedWeights = 64 << 10

func fuseDenseStack(r *rewrite.Rewriter, n *graph.Node) {
	if !isStackable(n) || !r.CanRun(fused.OpDenseStack) {
		return
	}
	layers := []*graph.Node{n}
	for {
		input := layers[0].Input(0)
		depth := layers[0].Input(fused.WeightsInput).Constant().Dim(0)
		if !rewrite.IsPrivate(input) || !isStackable(input.Node) || input.Node.Input(fused.WeightsInput).Constant().Dim(1) != depth {
			break
		}
		layers = slices.Insert(layers, 0, input.Node)
	}
	if len(layers) == 1 {
		return
	}
	stack := fused.DenseStack{Layers: len(layers)}
	inputs := make([]graph.Output, stack.Input(stack.Layers-1, fused.BiasInput)+1)
	inputs[fused.DataInput] = layers[0].Input(fused.DataInput)
	for i, layer := range layers {
		product, _ := plainProductOf(layer)
		stack.Activations = append(stack.Activations, product.Activation)
		for _, role := range []int{fused.WeightsInput, fused.ScaleInput, fused.BiasInput} {
			inputs[stack.Input(i, role)] = layer.Input(role)
		}
	}
	rewrite.Replace(n, fused.OpDenseStack, fused.Attrs(stack), inputs...)
}

// plainProductOf describes n, if it multiplies by a constant matrix as that lies, and adds no residual.
func plainProductOf(n *graph.Node) (fused.MatMul, bool) {
	product, ok := read[fused.MatMul](n, fused.OpMatMul)
	weights := n.Input(fused.WeightsInput).Constant()
	return product, ok && !product.HasResidual && !product.TransposeB && product.ContractDims == 1 && weights != nil && weights.Rank() == 2
}

// isStackable reports whether n is a plain product with a small matrix.
func isStackable(n *graph.Node) bool {
	if _, ok := plainProductOf(n); !ok || slices.ContainsFunc(n.Inputs()[fused.WeightsInput:], rewrite.IsNoPlainConstant) {
		return false
	}
	length := n.Input(fused.WeightsInput).Constant().Len()
	return length > 0 && length <= maxStackedWeights
}
