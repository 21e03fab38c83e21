package fuse

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// WidenHalves makes a network of float16 or bfloat16 products compute in float32, where everything fuses. A value is rounded
// only where an op that stays narrow reads it, or where it leaves the function.
func WidenHalves(c *rewrite.Context, f *graph.Function) error {
	isHalfProduct := func(n *graph.Node) bool {
		return (n.Is("MatMul", "Einsum", "Conv2D", "DepthwiseConv2dNative") || n.Is(batchMatMulOps...)) && isHalf(n.Output(0).DType())
	}
	// A lone op gains nothing.
	feedsMore := func(n *graph.Node) bool { return isHalfProduct(n) && slices.ContainsFunc(n.Uses(), usesHalves) }
	if c.Environment == nil || c.IsExactMath() || !slices.ContainsFunc(f.Nodes(), feedsMore) {
		return nil
	}
	w := widener{wide: map[graph.Output]graph.Output{}, rounded: map[graph.Output]bool{}}
	rule := rewrite.Rule{Applies: func(n *graph.Node) bool { return n.Is("Cast") || canWiden(n) }, Rewrite: w.widen}
	if err := rule.Run(c, f); err != nil {
		return err
	}
	return c.RunOn(f, "simplify", c.Args)
}

func isHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }

func usesHalves(use graph.Use) bool { return canWiden(use.Node) }

// widenedOps lists those that no trait tells of. A look-up is not among them, so that its table stays narrow.
var widenedOps = slices.Concat(batchMatMulOps, batchNormOps[1:], strings.Fields(`
	MatMul Einsum Conv2D DepthwiseConv2dNative Conv2DBackpropInput BiasAdd AddN Softmax LogSoftmax MaxPool AvgPool
	Mean Sum Max Min Transpose ConcatV2 Pack Unpack Split SplitV Slice StridedSlice Pad PadV2 Tile BroadcastTo Fill`))

func canWiden(n *graph.Node) bool {
	isKnown := n.Has(opmeta.Elementwise) || n.Has(opmeta.View) || n.Has(opmeta.ReadsShapeOnly) || n.Is(widenedOps...)
	// These answer for their dtype.
	dependsOnType := n.Is("NextAfter", "IsInf", "IsFinite", "Cast")
	return isKnown && !dependsOnType && !n.IsStateful() && isHalf(tensor.DType(n.Attr("T").GetType()))
}

type widener struct {
	// wide holds the float32 form of narrow values, and rounded marks those that are made of one by this pass.
	wide    map[graph.Output]graph.Output
	rounded map[graph.Output]bool
}

func (w widener) widen(r *rewrite.Rewriter, n *graph.Node) {
	if n.Is("Cast") {
		if source := n.Input(0); w.rounded[source] && rewrite.IsFloat32(n.Output(0)) {
			r.Bypass(n, w.wide[source])
		}
		return
	}
	narrow := tensor.DType(n.Attr("T").GetType())
	inputs := slices.Clone(n.Inputs())
	for i, input := range inputs {
		if input.DType() == narrow {
			inputs[i] = w.widened(r, n, input)
		}
	}
	attrs := withoutHints(n)
	attrs.Set("T", tensor.Float32)
	uses, outputs := n.Uses(), n.Outputs()
	rewrite.Replace(n, n.Op(), attrs, inputs...)
	roundings := map[int]graph.Output{}
	for _, use := range slices.Clone(uses) {
		output := outputs[use.Source().Index]
		if !rewrite.IsFloat32(output) || use.DType() == tensor.Float32 {
			continue
		}
		if _, isMade := roundings[output.Index]; !isMade {
			rounding := r.Add(n, "rounded", "Cast", rewrite.AttrsOf("DstT", narrow), output)
			roundings[output.Index] = rounding
			w.wide[rounding] = output
			w.rounded[rounding] = true
		}
		use.Node.SetInput(use.Input, roundings[output.Index])
	}
}

func (w widener) widened(r *rewrite.Rewriter, user *graph.Node, value graph.Output) graph.Output {
	if wide, isMade := w.wide[value]; isMade && !wide.Node.IsRemoved() {
		return wide
	}
	if value.Is("Cast") && rewrite.IsFloat32(value.Node.Input(0)) && !rewrite.HasControlEdges(value.Node) {
		return value.Node.Input(0)
	}
	if constant := value.Constant(); constant != nil {
		return r.Constant(user, "wide", r.Derive(constant, "wide "+constant.Shape().String(), func() *tensor.Tensor { return widenConstant(constant) }))
	}
	return r.Add(user, "wide", "Cast", rewrite.AttrsOf("DstT", tensor.Float32), value)
}

func widenConstant(narrow *tensor.Tensor) *tensor.Tensor {
	values := make([]float32, narrow.Len())
	bits := unsafe.Slice((*uint16)(unsafe.Pointer(unsafe.SliceData(narrow.Bytes()))), narrow.Len())
	if narrow.DType() == tensor.Float16 {
		simd.Best().HalfToFloat(values, bits)
	} else {
		simd.Best().BFloat16ToFloat(values, bits)
	}
	wide, _ := tensor.FromSlice(values, narrow.Shape()...) // The shape fits.
	return wide
}
