package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// Explain changes nothing. It tells a host that has asked for remarks what the other passes have left slow.
func Explain(c *rewrite.Context, f *graph.Function) error {
	if c.Remark == nil {
		return nil
	}
	return rewrite.Rule{Applies: func(n *graph.Node) bool { return n.NumInputs() > 0 && n.NumUses() > 0 }, Rewrite: explain}.Run(c, f)
}

func explain(r *rewrite.Rewriter, n *graph.Node) {
	if reason := whyShapeIsLost(r, n); reason != "" {
		r.Remarkf(rewrite.UnknownShape, n, "%s", reason)
	}
	if reason := whyUnfused(r, n); reason != "" {
		r.Remarkf(rewrite.Unfused, n, "%s", reason)
	}
	if reason := whyScalar(r, n); reason != "" {
		r.Remarkf(rewrite.Scalar, n, "%s", reason)
	}
}

// whyShapeIsLost speaks only of the node at which a rank is lost, and not of all those after it.
func whyShapeIsLost(r *rewrite.Rewriter, n *graph.Node) string {
	isLost := func(value graph.Output) bool { return rewrite.IsData(value.DType()) && !r.Of(value).Ranked }
	isLostArgument := func(value graph.Output) bool { return isLost(value) && value.Is(graph.OpArg) && r.Depth == 0 }
	loses := slices.ContainsFunc(n.Uses(), func(use graph.Use) bool { return isLost(use.Source()) && !use.Node.Is(graph.OpRetval) })
	switch {
	case !loses:
		return ""
	case slices.ContainsFunc(n.Inputs(), isLostArgument):
		return "the model does not declare the rank of its input"
	case slices.ContainsFunc(n.Inputs(), isLost):
		return ""
	case n.Meta().Shapes == nil:
		return "the op declares no shape function"
	}
	return "the rank depends on values that only a call has"
}

func whyUnfused(r *rewrite.Rewriter, n *graph.Node) string {
	isProduct := n.Is("Conv2D", "DepthwiseConv2dNative", "MatMul", "Einsum") || n.Is(batchMatMulOps...)
	isNorm := n.Is("Rsqrt", "Sqrt") && (n.Input(0).Node.Input(0).Is("Mean") || n.Input(0).Node.Input(1).Is("Mean"))
	switch {
	case !isProduct && !isNorm && !n.Is(batchNormOps...):
		return ""
	case !rewrite.IsFloat32(n.Output(0)):
		return "fusion is for float32, and this is " + n.Output(0).DType().String()
	case !rewrite.IsChannelsLast(n):
		return "the channels are not last"
	case !r.Of(n.Input(0)).Ranked:
		return "the rank of its input is unknown"
	case isNorm:
		return "it looks like a norm, but is not over a last axis of known size, or its inner values have other users"
	case !isProduct:
		return "it is in training mode, its statistics are not constant, or merging them would lose precision"
	case !rewrite.IsConstant(n.Input(1)):
		return "its right operand is not constant, so it is packed in each call and takes no epilogue"
	}
	return "its weights are not one matrix that meets the last axes of its input"
}

func whyScalar(r *rewrite.Rewriter, n *graph.Node) string {
	const minElements = 256
	cost, _ := r.Cost(n)
	length, isKnown := r.Len(r.Of(n.Input(0))).Value()
	dtype := n.Input(n.NumInputs() - 1).DType()
	switch {
	case !n.Has(opmeta.Elementwise) || isKnown && length < minElements || n.Is("Cast", "SelectV2", fused.OpElementwise):
		return ""
	case dtype == tensor.Float16 || dtype == tensor.BFloat16:
		return "it is widened to float32 and rounded again"
	case dtype != tensor.Float32:
		return "only float32 has vector routines, and this is " + dtype.String()
	case cost.Operations >= scalarOperationsPerByte*cost.Bytes:
		return "the function has no vector routine"
	}
	return ""
}

// scalarOperationsPerByte is less than any op declares that loops in plain Go, and more than any other does.
const scalarOperationsPerByte = 4
