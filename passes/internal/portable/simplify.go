package portable

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// simplifications holds, by op, the rules that remove work which changes nothing.
var simplifications = map[string]func(*rewrite.Rewriter, *graph.Node){
	"Transpose":   simplifyTranspose,
	"Cast":        simplifyCast,
	"EnsureShape": simplifyEnsureShape, "SparseReshape": simplifySparseReshape,
	"SparseSegmentSum": simplifySparseSegments, "SparseSegmentMean": simplifySparseSegments, "SparseSegmentSqrtN": simplifySparseSegments,
	"BroadcastTo": simplifyGrowth, "Tile": simplifyGrowth, "Pad": simplifyGrowth,
	"Mul": simplifyScaling, "RealDiv": simplifyScaling,
	"MatMul": simplifyProduct, "BatchMatMul": simplifyProduct, "BatchMatMulV2": simplifyProduct,
}

// SimplifyOps removes reshapes, transposes, casts and scalings that change nothing.
var SimplifyOps = rewrite.Rule{
	Applies: func(n *graph.Node) bool {
		return n.Has(opmeta.View) || n.Has(opmeta.Elementwise) || simplifications[n.Op()] != nil
	},
	Rewrite: func(r *rewrite.Rewriter, n *graph.Node) {
		if n.Has(opmeta.Elementwise) {
			simplifyOperands(r, n)
		}
		if n.Has(opmeta.View) {
			simplifyView(r, n)
		} else if simplify := simplifications[n.Op()]; simplify != nil {
			simplify(r, n)
		}
	},
}.Run

// simplifyView shortens a chain of reshapes, and spares a Reshape the arithmetic for its shape.
func simplifyView(r *rewrite.Rewriter, n *graph.Node) {
	const maxChain = 8
	result := r.Of(n.Output(0))
	source, ok := r.ViewSource(n.Output(0))
	if !ok {
		return
	}
	for range maxChain {
		if r.Of(source).SameShape(result) {
			r.Bypass(n, source)
			return
		}
		earlier, ok := r.ViewSource(source)
		if !ok {
			break
		}
		source = earlier
	}
	hasConstantShape := n.Input(1).Is("Const") || !n.Is("Reshape")
	if shape, ok := rewrite.ConstantShape(result); ok && n.Is("Reshape") && (source != n.Input(0) || !hasConstantShape) {
		rewrite.Replace(n, "Reshape", nil, source, r.Constant(n, "shape", shape))
	}
}

func simplifyTranspose(r *rewrite.Rewriter, n *graph.Node) {
	order, ok := r.Permutation(n.Output(0))
	if !ok {
		return
	}
	source := n.Input(0)
	if earlier, ok := r.Permutation(source); ok && len(source.Node.ControlInputs()) == 0 && !source.Node.Input(0).IsRef() {
		for i, axis := range order {
			order[i] = earlier[axis]
		}
		source = source.Node.Input(0)
	}
	// Moving dimensions of size 1 moves no element.
	moved := slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return r.Of(source).Dim(axis).Is(1) })
	shape, hasShape := rewrite.ConstantShape(r.Of(n.Output(0)))
	switch {
	case slices.IsSorted(order):
		r.Bypass(n, source)
	case slices.IsSorted(moved) && hasShape && r.CanRun("Reshape"):
		rewrite.Replace(n, "Reshape", nil, source, r.Constant(n, "shape", shape))
	case source != n.Input(0):
		rewrite.Replace(n, "Transpose", nil, source, r.Constant(n, "perm", rewrite.Int32Vector(order...)))
	}
}

// simplifyOperands makes a scalar of a constant with one element, so that patterns need know only scalars.
func simplifyOperands(r *rewrite.Rewriter, n *graph.Node) {
	if n.NumInputs() != 2 || n.Is("BiasAdd") {
		return
	}
	for side, operand := range n.Inputs() {
		value := operand.Constant()
		if value == nil || !value.DType().IsFloat() || value.Len() != 1 || value.Rank() == 0 || value.Rank() > r.Of(n.Input(1-side)).Rank() {
			continue
		}
		inputs := slices.Clone(n.Inputs())
		scalar, _ := value.Reshape() // It has one element.
		inputs[side] = r.Constant(n, "scalar", scalar)
		rewrite.Replace(n, n.Op(), n.Attrs(), inputs...)
		return
	}
}

func simplifyCast(r *rewrite.Rewriter, n *graph.Node) {
	if n.Input(0).DType() == n.Output(0).DType() {
		r.Bypass(n, n.Input(0))
	}
}

func simplifyEnsureShape(r *rewrite.Rewriter, n *graph.Node) {
	var required tensor.PartialShape
	if n.Attrs().Get("shape", &required) != nil {
		return
	}
	known := r.Of(n.Input(0))
	holds := !required.KnownRank || known.Rank() == len(required.Dims)
	for i, size := range required.Dims {
		holds = holds && (size < 0 || known.Dim(i).Is(size))
	}
	if holds {
		r.Bypass(n, n.Input(0))
	}
}

// simplifyGrowth removes an op that can only enlarge its input, and does not.
func simplifyGrowth(r *rewrite.Rewriter, n *graph.Node) {
	margins, ok := opmeta.IntsOf(n.Input(1).Constant())
	if n.Is("Pad") && (!ok || slices.ContainsFunc(margins, func(margin int) bool { return margin != 0 })) {
		return
	}
	if r.Of(n.Input(0)).SameShape(r.Of(n.Output(0))) {
		r.Bypass(n, n.Input(0))
	}
}

// simplifyScaling removes a multiplication or division by ones, such as a dropout mask at inference.
func simplifyScaling(r *rewrite.Rewriter, n *graph.Node) {
	for side := range 2 {
		x, factor := n.Input(side), n.Input(1-side)
		if (side == 0 || n.Is("Mul")) && rewrite.IsAll(factor, 1) && r.Of(factor).BroadcastsTo(r.Of(x)) {
			r.Bypass(n, x)
			return
		}
	}
}

// simplifyProduct lets a product transpose its operands as it reads them.
func simplifyProduct(r *rewrite.Rewriter, n *graph.Node) {
	flags := []string{"adj_x", "adj_y"}
	if n.Is("MatMul") {
		flags = []string{"transpose_a", "transpose_b"}
	}
	for i, flag := range flags {
		operand := n.Input(i)
		order, ok := r.Permutation(operand)
		if !ok || len(order) < 2 || !rewrite.IsPrivate(operand) || !operand.DType().IsFloat() || operand.Node.Input(0).IsRef() {
			continue
		}
		slices.Reverse(order[len(order)-2:])
		if slices.IsSorted(order) {
			attrs := maps.Clone(n.Attrs())
			inputs := slices.Clone(n.Inputs())
			attrs.Set(flag, !n.Attr(flag).GetB())
			inputs[i] = operand.Node.Input(0)
			rewrite.Replace(n, n.Op(), attrs, inputs...)
		}
	}
}
