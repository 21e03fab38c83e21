package quantize

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// Keras's int8 Dense and EinsumDense are, with reshapes between the steps:
//
//	factor = 127 / (max(|x|, last axes) + epsilon)
//	sums   = int8(clip(round(x * factor), -127, 127)) · weights
//	y      = float(sums) / (factor * weights' factors)

// rowRounding is the first line and a half.
type rowRounding struct {
	fused.RoundRows
	x, factor graph.Output
}

// withoutViews returns what a value is a reshaped form of.
func withoutViews(r *rewrite.Rewriter, value graph.Output) graph.Output {
	for {
		source, isView := r.ViewSource(value)
		if !isView {
			return value
		}
		value = source
	}
}

// withScalar returns the other operand and the value of a binary op's constant scalar.
func withScalar(value graph.Output, ops ...string) (graph.Output, float64, bool) {
	for side := 0; side < 2 && value.Is(ops...); side++ {
		if scalar, ok := rewrite.ScalarOf(value.Node.Input(side)); ok {
			return value.Node.Input(1 - side), scalar, true
		}
	}
	return value, 0, false
}

// rowRoundingTo matches the steps that end in int8 levels.
func rowRoundingTo(r *rewrite.Rewriter, levels graph.Output) (m rowRounding, ok bool) {
	if !levels.Is("Cast") || levels.DType() != tensor.Int8 {
		return m, false
	}
	// Levels stay within ±127, so wider bounds change nothing.
	rounded := levels.Node.Input(0)
	if inner, low, isClipped := withScalar(rounded, "Maximum"); isClipped && low <= -math.MaxInt8 {
		rounded = inner
	}
	if inner, high, isClipped := withScalar(rounded, "Minimum"); isClipped && high >= math.MaxInt8 {
		rounded = inner
	}
	if !rounded.Is("Round") || !rounded.Node.Input(0).Is("Mul") || !rewrite.IsFloat32(rounded) {
		return m, false
	}
	m.x = rounded.Node.Input(0).Node.Input(0)
	m.factor = rounded.Node.Input(0).Node.Input(1)
	if !m.factor.Is("RealDiv") {
		return m, false
	}
	top, _ := rewrite.ScalarOf(m.factor.Node.Input(0))
	largest, epsilon, ok := withScalar(m.factor.Node.Input(1), "AddV2", "Add")
	if !ok || top != math.MaxInt8 || epsilon < minStep || !largest.Is("Max") || !largest.Node.Attr("keep_dims").GetB() {
		return m, false
	}
	magnitudes := largest.Node.Input(0)
	m.Epsilon = float32(epsilon)
	m.Dims, ok = lastAxes(r.Of(largest.Node.Input(1)), r.Of(m.x).Rank())
	return m, ok && magnitudes.Is("Abs") && magnitudes.Node.Input(0) == m.x
}

// lastAxes counts some axes, if they are the last of a rank.
func lastAxes(axes opmeta.Fact, rank int) (int, bool) {
	values, isKnown := axes.Ints()
	if !isKnown || len(values) == 0 || len(values) > rank {
		return 0, false
	}
	isNamed, ok := opmeta.Axes(values, rank)
	return len(values), ok && !slices.Contains(isNamed[rank-len(values):], false)
}

// sizesOf returns the shape of a fact, if it is known.
func sizesOf(fact opmeta.Fact) (tensor.Shape, bool) {
	dims := fact.Partial().Dims
	return dims, fact.Ranked && !slices.ContainsFunc(dims, func(size int) bool { return size <= 0 })
}

func recognizeKeras(r *rewrite.Rewriter, n *graph.Node) {
	if !n.Input(0).Is("Cast") || !rewrite.IsFloat32(n.Input(0)) {
		return
	}
	product := withoutViews(r, n.Input(0).Node.Input(0)).Node
	if !product.Is("BatchMatMulV3") || !isIntegerProduct(product) || product.IsOpaque() || product.Attr("adj_x").GetB() || product.Attr("adj_y").GetB() {
		return
	}
	levels := product.Input(1).Constant()
	m, ok := rowRoundingTo(r, withoutViews(r, product.Input(0)))
	if !ok || levels == nil || levels.Rank() != 2 || !r.CanRun(fused.OpMatMul) || !r.CanRun(fused.OpRoundRows) {
		return
	}
	// The reshapes must keep the rows, and split nothing but the depth and the columns.
	x := r.Of(m.x)
	result := r.Of(n.Input(0))
	rows := x.Splice(-m.Dims, m.Dims)
	columnDims := result.Rank() - rows.Rank()
	if columnDims < 1 || !result.Splice(-columnDims, columnDims).SameShape(rows) {
		return
	}
	inner, hasInner := sizesOf(x.Splice(0, rows.Rank()))
	outer, hasOuter := sizesOf(result.Splice(0, rows.Rank()))
	if !hasInner || !hasOuter || inner.Len() != levels.Dim(0) || outer.Len() != levels.Dim(1) {
		return
	}
	perRow := rows.Splice(rows.Rank(), 0, slices.Repeat([]opmeta.Dim{opmeta.Known(1)}, columnDims)...)
	factors := otherFactor(n.Input(1), func(value graph.Output) bool {
		return withoutViews(r, value) == m.factor && r.Of(value).SameShape(perRow)
	})
	if factors == nil {
		return
	}
	steps, ok := perColumn(tensor.Flat[float32](factors), factors.Shape(), outer, result.Rank())
	if !ok || !(slices.Min(steps) >= minStep) {
		return
	}
	steps = slices.Clone(steps)
	simd.Best().Reciprocal(steps, steps)
	rewrite.Replace(n, fused.OpMatMul, fused.Attrs(fused.MatMul{ContractDims: m.Dims}),
		r.Add(n, "rounded", fused.OpRoundRows, fused.Attrs(m.RoundRows), m.x),
		r.Constant(n, "weights", shaped(floatsOfLevels(levels), slices.Concat(inner, outer)...)),
		r.Constant(n, "scale", tensor.Vector(steps...)), r.Constant(n, "shift", tensor.Vector[float32]()))
}
