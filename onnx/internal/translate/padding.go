package translate

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
)

func init() {
	standard.define(2, "Pad(data pads? constant_value? axes?) mode pads value", pad)
	standard.define(18, "CenterCropPad(data shape) axes", centerCropPad)
}

// margin is what is added before and after an axis, as int64 scalars. A negative one is cut off.
type margin struct{ before, after value }

func pad(n *node) value {
	x := n.in(0)
	rank := n.Rank(x)
	pads := n.intsOrInput("pads", 1)
	emit.Require(isGiven(pads), "the pads are missing")
	if n.has(3) {
		axes := n.fromStart(n.indices(n.in(3)), n.Int(rank))
		pads = n.replaced(n.Fill(n.Int(0), n.Int(2*rank)), n.Concat(0, axes, n.Add(axes, n.Int(rank))), pads)
	}
	pads = n.Assert(pads, n.Op("Equal", n.Size(pads, 0), n.Int(2*rank)), "there must be two pads for each axis")
	margins := make([]margin, rank)
	for axis := range margins {
		margins[axis] = margin{n.Element(pads, axis), n.Element(pads, rank+axis)}
	}
	if mode := n.choice("mode", "constant", "reflect", "edge", "wrap"); mode != "constant" {
		return n.extended(n.cropped(x, margins), n.added(margins), mode)
	}
	var filler value
	if !n.isEmpty(n.in(2)) {
		filler = n.Scalar(n.in(2))
	} else if n.hasAttr("value") {
		filler = n.Number(x, n.floatAttr("value", 0))
	}
	return n.cropped(n.padded(x, n.added(margins), filler), margins)
}

// added leaves out the negative margins.
func (n *node) added(margins []margin) []margin {
	return mapped(margins, func(m margin) margin { return margin{n.atLeastZero(m.before), n.atLeastZero(m.after)} })
}

func (n *node) atLeastZero(number value) value {
	if n.Fact(number).Element().IsSize() {
		return number
	}
	return n.Op("Maximum", number, n.Int(0))
}

// cropped cuts off the negative margins.
func (n *node) cropped(x value, margins []margin) value {
	var spans []emit.Span
	for axis, m := range margins {
		if n.Fact(m.before).Element().IsSize() && n.Fact(m.after).Element().IsSize() {
			continue
		}
		start := n.atLeastZero(n.Op("Neg", m.before))
		end := n.Sub(n.Size(x, axis), n.atLeastZero(n.Op("Neg", m.after)))
		end = n.Assert(end, n.Op("LessEqual", start, end), "the pads cut off more than there is")
		spans = append(spans, emit.Span{Axis: axis, Start: start, End: end})
	}
	if spans == nil {
		return x
	}
	return n.Subscript(x, spans...)
}

func (n *node) isNothing(m margin) bool {
	return n.Fact(m.before).Element().Is(0) && n.Fact(m.after).Element().Is(0)
}

// padded fills margins, which are not negative, with a scalar or with zeros. One that is left out is empty.
func (n *node) padded(x value, margins []margin, filler value) value {
	var flat []value
	isNeeded := false
	for _, m := range margins {
		m = margin{cmp.Or(m.before, n.Int(0)), cmp.Or(m.after, n.Int(0))}
		isNeeded = isNeeded || !n.isNothing(m)
		flat = append(flat, m.before, m.after)
	}
	if !isNeeded {
		return x
	}
	paddings := n.ReshapeTo(n.Vector(flat...), len(margins), 2)
	if number, isKnown := n.KnownNumber(cmp.Or(filler, n.Int(0))); isKnown && number == 0 {
		return n.Op("Pad", x, paddings)
	}
	return n.Op("PadV2", x, paddings, filler)
}

// paddedAlong adds zeros around one axis.
func (n *node) paddedAlong(x value, axis int, m margin) value {
	margins := make([]margin, n.Rank(x))
	margins[n.Axis(x, axis)] = m
	return n.padded(x, margins, value{})
}

// suitsMirrorPad reports whether margins are constant, and are not known to be too long for that op.
func (n *node) suitsMirrorPad(x value, margins []margin) bool {
	for axis, m := range margins {
		pair, isConstant := n.Fact(n.Vector(m.before, m.after)).Ints()
		length, isKnown := n.Fact(x).Dim(axis).Value()
		if !isConstant || isKnown && slices.Max(pair) >= length {
			return false
		}
	}
	return len(margins) > 0
}

// extended fills margins with elements of x.
func (n *node) extended(x value, margins []margin, mode string) value {
	if mode == "reflect" && n.suitsMirrorPad(x, margins) {
		rows := mapped(margins, func(m margin) value { return n.Vector(m.before, m.after) })
		return n.OpWith("MirrorPad", attrs{"mode": "REFLECT"}, x, n.Op("Pack", rows...))
	}
	for axis, m := range margins {
		if n.isNothing(m) {
			continue
		}
		length := n.Size(x, axis)
		last := n.Sub(length, n.Int(1))
		positions := n.Sub(n.Iota(n.Add(length, n.Add(m.before, m.after))), m.before)
		switch mode {
		case "edge":
			positions = n.Op("Minimum", n.Op("Maximum", positions, n.Int(0)), last)
		case "wrap":
			positions = n.Op("FloorMod", positions, length)
		default:
			period := n.Op("Maximum", n.Add(last, last), n.Int(1))
			positions = n.Sub(last, n.Op("Abs", n.Sub(n.Op("FloorMod", positions, period), last)))
		}
		x = n.Gather(x, positions, axis)
	}
	return x
}

func centerCropPad(n *node) value {
	x := n.in(0)
	axes := n.intsAttr("axes")
	if axes == nil {
		axes = emit.Count(0, n.Rank(x))
	}
	margins := slices.Repeat([]margin{{n.Int(0), n.Int(0)}}, n.Rank(x))
	for i, axis := range axes {
		growth := n.Sub(n.Element(n.indices(n.in(1)), i), n.Size(x, axis))
		before := n.Div(growth, n.Int(2))
		margins[n.Axis(x, axis)] = margin{before, n.Sub(growth, before)}
	}
	return n.padded(n.cropped(x, margins), n.added(margins), value{})
}
