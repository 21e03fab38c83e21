package passes

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
)

// fuseDenseStacks makes one op of dense layers that each read only the one before.
var fuseDenseStacks = atEachBackward(fuseDenseStack, opMatMul)

// maxStackedWeights bounds a layer of a stack. Larger ones gain nothing, and are packed in parallel and
// profiled apart if they stay ops of their own.
const maxStackedWeights = 64 << 10

func fuseDenseStack(r *rewriter, n *graph.Node) {
	if !isStackable(n) || !r.canRun(opDenseStack) {
		return
	}
	layers := []*graph.Node{n}
	for {
		input, depth := layers[0].Input(0), layers[0].Input(weightsInput).Constant().Dim(0)
		if !isPrivate(input) || !isStackable(input.Node) || input.Node.Input(weightsInput).Constant().Dim(1) != depth {
			break
		}
		layers = slices.Insert(layers, 0, input.Node)
	}
	if len(layers) == 1 {
		return
	}
	inputs := []graph.Output{layers[0].Input(0)}
	for position := weightsInput; position < residualInput; position++ {
		for _, layer := range layers {
			inputs = append(inputs, layer.Input(position))
		}
	}
	activations, alphas := make([]string, len(layers)), make([]float32, len(layers))
	for i, layer := range layers {
		activations[i], alphas[i] = string(layer.Attr("activation").GetS()), layer.Attr("alpha").GetF()
	}
	r.replace(n, opDenseStack, attrsOf("N", len(layers), "activations", activations, "alphas", alphas), inputs...)
}

// isStackable reports whether n multiplies by a small constant matrix, and adds no residual.
func isStackable(n *graph.Node) bool {
	if !n.Is(opMatMul) || n.NumInputs() != residualInput || n.Attr("transpose_b").GetB() || n.Attr("contract_dims").GetI() > 1 ||
		slices.ContainsFunc(n.Inputs()[weightsInput:], isNoPlainConstant) {
		return false
	}
	weights := n.Input(weightsInput).Constant()
	return weights.Rank() == 2 && weights.Len() > 0 && weights.Len() <= maxStackedWeights
}
