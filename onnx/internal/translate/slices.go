package translate

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
)

func init() {
	standard.define(4, "Concat(inputs...) axis", concat)
	standard.defineMany(2, "Split(input split?) axis split num_outputs", split)
	standard.define(1, "Slice(data starts? ends? axes? steps?) starts ends axes", slice)
	standard.define(14, "Trilu(input k?) upper", trilu)
	standard.define(10, "ReverseSequence(input sequence_lens) batch_axis time_axis", func(n *node) value {
		return n.OpWith("ReverseSequence", attrs{"batch_dim": n.intAttr("batch_axis", 1), "seq_dim": n.intAttr("time_axis", 0)}, n.inputs...)
	})
}

func concat(n *node) value {
	n.needAttr("axis")
	return n.Concat(n.intAttr("axis", 0), n.inputs...)
}

func split(n *node) []value {
	x := n.in(0)
	axis := n.Axis(x, n.intAttr("axis", 0))
	parts := len(n.isWanted)
	if sizes := n.intsOrInput("split", 1); !n.isEmpty(sizes) {
		return n.Node("SplitV", attrs{"num_split": parts}, x, sizes, n.Int32(axis))
	}
	length, isKnown := n.Fact(x).Dim(axis).Value()
	if !n.hasAttr("num_outputs") || isKnown && length%parts == 0 {
		return n.Split(x, axis, parts)
	}
	emit.Require(n.intAttr("num_outputs", 0) == parts, "num_outputs differs from the node's %d outputs", parts)
	whole := n.Size(x, axis)
	most := n.Div(n.Add(whole, n.Int(parts-1)), n.Int(parts))
	last := n.Sub(whole, n.Mul(most, n.Int(parts-1)))
	last = n.Assert(last, n.Op("GreaterEqual", last, n.Int(0)), "the axis is too short for so many parts")
	return n.SplitInto(x, axis, append(slices.Repeat([]value{most}, parts-1), last)...)
}

func slice(n *node) value {
	x := n.in(0)
	starts := n.intsOrInput("starts", 1)
	ends := n.intsOrInput("ends", 2)
	emit.Require(isGiven(starts) && isGiven(ends), "the starts or the ends are missing")
	count := n.Size(starts, 0)
	axes := n.intsOrInput("axes", 3)
	if !isGiven(axes) {
		axes = n.Iota(count)
	}
	steps := n.intsOrInput("steps", 4)
	if !isGiven(steps) {
		steps = n.Fill(n.Int(1), count)
	}
	known, ok := emit.KnownInts(axes)
	if !ok {
		rank := n.RankValue(x)
		axes = n.fromStart(axes, rank)
		spread := func(given value, others int) value { return n.replaced(n.Fill(n.Int(others), rank), axes, given) }
		starts = n.Op("Maximum", spread(starts, 0), n.Op("Neg", n.Shape(x)))
		return n.Op("StridedSlice", x, starts, spread(ends, math.MaxInt), spread(steps, 1))
	}
	spans := make([]emit.Span, len(known))
	for i, axis := range known {
		span := emit.Span{Axis: axis, Start: n.Element(starts, i), End: n.Element(ends, i), Step: n.Element(steps, i)}
		if step, _ := n.Fact(span.Step).Int(); step <= 0 && !n.Fact(span.Start).Element().Is(-1) {
			// Stepping backward from before the first element takes that one, where NumPy takes none.
			span.Start = n.Op("Maximum", span.Start, n.Op("Neg", n.Size(x, axis)))
		}
		spans[i] = span
	}
	return n.Subscript(x, spans...)
}

func trilu(n *node) value {
	x := n.in(0)
	diagonal := n.Int(0)
	if n.has(1) {
		diagonal = n.Scalar(n.in(1))
	}
	keeps := "LessEqual"
	if n.intAttr("upper", 1) != 0 {
		keeps = "GreaterEqual"
	}
	return n.Select(n.Op(keeps, n.diagonals(x), diagonal), x, n.Zero(x.DType()))
}
