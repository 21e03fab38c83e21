package emit

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Add is x + y.
func (b *Builder) Add(x, y Value) Value { return b.Op("AddV2", x, y) }

// Sub is x - y.
func (b *Builder) Sub(x, y Value) Value { return b.Op("Sub", x, y) }

// Mul is x * y.
func (b *Builder) Mul(x, y Value) Value { return b.Op("Mul", x, y) }

// Div is x / y, which for integers rounds toward zero.
func (b *Builder) Div(x, y Value) Value {
	if x.DType().IsInteger() {
		return b.Op("Div", x, y)
	}
	return b.Op("RealDiv", x, y)
}

// Scale multiplies x by a number.
func (b *Builder) Scale(x Value, factor float64) Value {
	if factor == 1 {
		return x
	}
	return b.Mul(x, b.Number(x, factor))
}

// Shift adds a number to x.
func (b *Builder) Shift(x Value, term float64) Value {
	if term == 0 {
		return x
	}
	return b.Add(x, b.Number(x, term))
}

// Select takes x where condition holds, and y elsewhere.
func (b *Builder) Select(condition, x, y Value) Value { return b.Op("SelectV2", condition, x, y) }

// Cast converts x, unless it has that dtype.
func (b *Builder) Cast(x Value, dtype tensor.DType) Value {
	if x.DType() == dtype {
		return x
	}
	return b.OpWith("Cast", Attrs{"DstT": dtype}, x)
}

// Reduce applies one of TensorFlow's reductions along axes.
func (b *Builder) Reduce(op string, x Value, keepsDims bool, axes ...int) Value {
	return b.OpWith(op, Attrs{"keep_dims": keepsDims}, x, b.Axes(b.Ints(axes...)))
}

// Vector stacks int64 scalars.
func (b *Builder) Vector(scalars ...Value) Value {
	if len(scalars) == 0 {
		return b.Ints()
	}
	return b.Op("Pack", scalars...)
}

// Scalar returns the only element of x.
func (b *Builder) Scalar(x Value) Value {
	if b.Fact(x).Rank() == 0 {
		return x
	}
	return b.Reshape(x)
}

// Element returns x[index]. The index may count from the end.
func (b *Builder) Element(x Value, index int) Value {
	return b.OpWith("StridedSlice", Attrs{"shrink_axis_mask": 1}, x, b.Ints(index), b.Ints(index+1), b.Ints(1))
}

// Reshape gives x these sizes, which are int64 scalars. One may be -1.
func (b *Builder) Reshape(x Value, sizes ...Value) Value {
	return b.Op("Reshape", x, b.Vector(sizes...))
}

// ReshapeTo is [Builder.Reshape] to known sizes.
func (b *Builder) ReshapeTo(x Value, sizes ...int) Value { return b.Op("Reshape", x, b.Ints(sizes...)) }

// ExpandDims inserts a size of 1 at each axis in turn.
func (b *Builder) ExpandDims(x Value, axes ...int) Value {
	for _, axis := range axes {
		x = b.Op("ExpandDims", x, b.Int(axis))
	}
	return x
}

// Squeeze removes some sizes of 1.
func (b *Builder) Squeeze(x Value, axes ...int) Value {
	if len(axes) == 0 {
		return x
	}
	return b.OpWith("Squeeze", Attrs{"squeeze_dims": axes}, x)
}

// Transpose makes axis order[i] of x the result's axis i.
func (b *Builder) Transpose(x Value, order ...int) Value {
	if slices.Equal(order, Count(0, b.Fact(x).Rank())) {
		return x
	}
	return b.Op("Transpose", x, b.Ints(order...))
}

// MoveAxis moves one axis of x to another place. Either may count from the end.
func (b *Builder) MoveAxis(x Value, from, to int) Value {
	if from == to {
		return x
	}
	rank := b.Rank(x)
	from = AxisOf(from, rank)
	others := slices.Delete(Count(0, rank), from, from+1)
	return b.Transpose(x, slices.Insert(others, AxisOf(to, rank), from)...)
}

// Count returns the numbers from lo up to hi.
func Count(lo, hi int) []int {
	numbers := make([]int, max(hi-lo, 0))
	for i := range numbers {
		numbers[i] = lo + i
	}
	return numbers
}

// Iota returns the int64 numbers from 0 up to limit.
func (b *Builder) Iota(limit Value) Value { return b.Op("Range", b.Int(0), limit, b.Int(1)) }

// Fill returns a tensor of these sizes that is full of one scalar.
func (b *Builder) Fill(scalar Value, sizes ...Value) Value {
	return b.Op("Fill", b.Vector(sizes...), scalar)
}

// Concat joins tensors along an axis.
func (b *Builder) Concat(axis int, parts ...Value) Value {
	if len(parts) == 1 {
		return parts[0]
	}
	return b.Op("ConcatV2", append(slices.Clip(parts), b.Int32(axis))...)
}

// Split cuts x into equal parts along an axis.
func (b *Builder) Split(x Value, axis, parts int) []Value {
	return b.Node("Split", Attrs{"num_split": parts}, b.Int32(axis), x)
}

// SplitInto cuts x into parts of some sizes along an axis.
func (b *Builder) SplitInto(x Value, axis int, sizes ...Value) []Value {
	return b.Node("SplitV", Attrs{"num_split": len(sizes)}, x, b.Vector(sizes...), b.Int32(axis))
}

// Gather takes the slices of x at some indices along an axis. None may be negative.
func (b *Builder) Gather(x, indices Value, axis int) Value {
	return b.Op("GatherV2", x, indices, b.Int(axis))
}

// Span is a subscript start:end:step of one axis. Its values are int64 scalars. One that is absent is open, or 1.
type Span struct {
	Axis             int
	Start, End, Step Value
}

// Slice is x[start:end] along an axis.
func (b *Builder) Slice(x Value, axis int, start, end Value) Value {
	return b.Subscript(x, Span{Axis: axis, Start: start, End: end})
}

// Subscript takes spans of different axes of x, as NumPy does.
func (b *Builder) Subscript(x Value, spans ...Span) Value {
	const maxItems = 31
	// Items that count from the end follow an ellipsis.
	var front, back int
	for i := range spans {
		if b.Fact(x).Ranked {
			spans[i].Axis = b.Axis(x, spans[i].Axis)
		}
		if spans[i].Axis < -maxItems/2 || spans[i].Axis >= maxItems/2 {
			Fail(status.Unimplemented, "a slice along axis %d is not supported", spans[i].Axis)
		}
		front = max(front, spans[i].Axis+1)
		back = max(back, -spans[i].Axis)
	}
	items := front + 1 + back
	ellipsis := 1 << front
	if rank := b.Fact(x).Rank(); rank > 0 && rank <= maxItems/2 { // The passes see through a slice that names every axis.
		items = rank
		ellipsis = 0
	}
	starts := slices.Repeat([]Value{b.Int(0)}, items)
	ends := slices.Clone(starts)
	steps := slices.Repeat([]Value{b.Int(1)}, items)
	openStarts := 1<<items - 1
	openEnds := openStarts
	isTaken := make([]bool, items)
	for _, span := range spans {
		item, _ := opmeta.Axis(span.Axis, items)
		Require(!isTaken[item], "axis %d is named twice", span.Axis)
		isTaken[item] = true
		if span.Step.Node != nil {
			steps[item] = span.Step
		}
		if span.Start.Node != nil {
			starts[item] = span.Start
			openStarts &^= 1 << item
		}
		if span.End.Node != nil && !b.isPastEveryEnd(span.End) {
			ends[item] = span.End
			openEnds &^= 1 << item
		}
	}
	attrs := Attrs{"begin_mask": openStarts, "end_mask": openEnds, "ellipsis_mask": ellipsis}
	return b.OpWith("StridedSlice", attrs, x, b.Vector(starts...), b.Vector(ends...), b.Vector(steps...))
}

// isPastEveryEnd recognises the largest integers, by which exporters mean an open end, also when stepping backward.
func (b *Builder) isPastEveryEnd(end Value) bool {
	number, ok := b.Fact(end).Int()
	return ok && (number == math.MaxInt32 || number == math.MaxInt)
}

// Assert makes each call fail unless all of a condition holds, and returns x once it is known to.
func (b *Builder) Assert(x, condition Value, message string) Value {
	holds := b.Op("All", b.ReshapeTo(condition, -1), b.Int(0))
	if truth, isKnown := b.KnownNumber(holds); isKnown {
		Require(truth != 0, "%s", message)
		return x
	}
	check := b.add("Assert", nil, []Value{holds, b.Const(tensor.Scalar(message))})
	checked := b.Unfolded("Identity", nil, x)
	checked.Node.AddControlInputs(check)
	return checked
}
