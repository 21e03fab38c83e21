package opmeta

import (
	"math"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/tensor"
)

// maxValues is the length of the longest vector whose elements are tracked.
const maxValues = 32

// Fact is what is known of a tensor before a call. The zero value knows nothing. Its slices are never
// modified.
type Fact struct {
	// Dims holds the sizes, if Ranked is set.
	Dims   []Dim
	Ranked bool
	// Values holds the elements of an integer scalar or short vector, or is nil. That is how a shape survives
	// being taken apart and put together again for a Reshape.
	Values []Dim
	// Item describes every item of a list, or is nil. Sizes in which items may differ are Unknown.
	Item *Fact
}

// Shaped describes a tensor with these sizes.
func Shaped(dims ...Dim) Fact { return Fact{Dims: dims, Ranked: true} }

// OfRank describes a tensor of which only the rank is known.
func OfRank(rank int) Fact {
	if rank < 0 || rank > tensor.MaxRank {
		return Fact{}
	}
	return Shaped(slices.Repeat([]Dim{Unknown}, rank)...)
}

// ScalarOf describes an integer scalar.
func ScalarOf(value Dim) Fact { return Fact{Ranked: true, Values: []Dim{value}} }

// VectorOf describes an integer vector.
func VectorOf(values []Dim) Fact {
	fact := Shaped(Known(len(values)))
	if len(values) <= maxValues {
		fact.Values = append([]Dim{}, values...)
	}
	return fact
}

// FactOfShape describes a tensor whose shape is partly known.
func FactOfShape(shape tensor.PartialShape) Fact {
	if !shape.KnownRank {
		return Fact{}
	}
	return shapedOrUnknown(knownDims(shape.Dims))
}

// shapedOrUnknown is [Shaped] for numbers of which the negative ones stand for any size.
func shapedOrUnknown(sizes []Dim) Fact {
	return Shaped(each(sizes, func(d Dim) Dim {
		if d.IsSize() {
			return d
		}
		return Unknown
	})...)
}

// FactOfTensor describes a tensor, which may be nil.
func FactOfTensor(t *tensor.Tensor) Fact {
	if t == nil {
		return Fact{}
	}
	fact := Shaped(knownDims(t.Shape())...)
	if ints, ok := IntsOf(t); ok && t.Rank() <= 1 {
		fact.Values = knownDims(ints)
	}
	return fact
}

// IntsOf returns the elements of an int32 or int64 tensor of any rank, if it is not nil and is short.
func IntsOf(t *tensor.Tensor) ([]int, bool) {
	if t == nil || t.Len() > maxValues {
		return nil, false
	}
	switch t.DType() {
	case tensor.Int32:
		return each(tensor.Flat[int32](t), convert[int32, int]), true
	case tensor.Int64:
		wide := tensor.Flat[int64](t)
		if slices.ContainsFunc(wide, func(x int64) bool { return x < math.MinInt || x > math.MaxInt }) {
			return nil, false
		}
		return each(wide, convert[int64, int]), true
	}
	return nil, false
}

// Rank returns the number of dimensions, or -1.
func (f Fact) Rank() int {
	if !f.Ranked {
		return -1
	}
	return len(f.Dims)
}

// Dim returns a size, counting from the end if i is negative, or [Unknown] if there is no such one.
func (f Fact) Dim(i int) Dim {
	if axis, ok := Axis(i, f.Rank()); ok {
		return f.Dims[axis]
	}
	return Unknown
}

// Axis resolves an axis that may count from the end, and reports whether it lies within rank.
func Axis(axis, rank int) (int, bool) {
	if axis < 0 {
		axis += rank
	}
	return axis, axis >= 0 && axis < rank
}

// Axes marks the dimensions that a list of axes names. It reports false if one is out of range.
func Axes(axes []int, rank int) ([]bool, bool) {
	marked := make([]bool, max(rank, 0))
	for _, axis := range axes {
		axis, ok := Axis(axis, rank)
		if !ok {
			return nil, false
		}
		marked[axis] = true
	}
	return marked, rank >= 0
}

// SameShape reports whether two tensors are known to have one shape.
func (f Fact) SameShape(other Fact) bool {
	return f.Ranked && other.Ranked && slices.Equal(f.Dims, other.Dims) && !slices.Contains(f.Dims, Unknown)
}

// BroadcastsTo reports whether broadcasting f with other is known to succeed and give other's shape.
func (f Fact) BroadcastsTo(other Fact) bool {
	if f.Rank() == 0 {
		return true
	}
	fits := f.Ranked && f.Rank() <= other.Rank()
	for i := 1; fits && i <= f.Rank(); i++ {
		fits = f.Dim(-i).Is(1) || f.Dim(-i) == other.Dim(-i) && f.Dim(-i) != Unknown
	}
	return fits
}

// Partial returns the shape without its symbols.
func (f Fact) Partial() tensor.PartialShape {
	shape := tensor.PartialShape{KnownRank: f.Ranked}
	for _, d := range f.Dims {
		size, ok := d.Value()
		if !ok {
			size = -1
		}
		shape.Dims = append(shape.Dims, size)
	}
	return shape
}

// Ints returns the elements, if all are known.
func (f Fact) Ints() ([]int, bool) {
	ints := make([]int, len(f.Values))
	for i, d := range f.Values {
		value, ok := d.Value()
		if !ok {
			return nil, false
		}
		ints[i] = value
	}
	return ints, f.Values != nil
}

// Int returns the only element, if it is known.
func (f Fact) Int() (int, bool) { return f.Element().Value() }

// Element returns the only element of an integer tensor, or [Unknown].
func (f Fact) Element() Dim {
	if len(f.Values) != 1 {
		return Unknown
	}
	return f.Values[0]
}

// Elements is Values, or else as many Unknowns as a scalar or a short vector has elements, or else nil.
func (f Fact) Elements() []Dim {
	length, ok := f.Dim(0).Value()
	switch {
	case f.Values != nil:
		return f.Values
	case f.Rank() == 0:
		return []Dim{Unknown}
	case f.Rank() == 1 && ok && length >= 0 && length <= maxValues:
		return slices.Repeat([]Dim{Unknown}, length)
	}
	return nil
}

// Shape describes another tensor of the same shape.
func (f Fact) Shape() Fact { return Fact{Dims: f.Dims, Ranked: f.Ranked} }

// AsShape describes a tensor whose sizes are the elements of the vector f.
func (f Fact) AsShape() Fact {
	elements := f.Elements()
	if f.Rank() != 1 || elements == nil {
		return Fact{}
	}
	return shapedOrUnknown(elements)
}

// Reshaped describes f's elements under other sizes.
func (f Fact) Reshaped(dims []Dim) Fact {
	view := Shaped(dims...)
	if len(dims) == 0 && len(f.Values) == 1 || len(dims) == 1 && dims[0].Is(len(f.Values)) {
		view.Values = f.Values
	}
	return view
}

// Splice describes a tensor like f, in which dims take the place of count sizes from an axis on. An axis
// that counts from the end is -1 for the last size, or with a count of 0 for the place after it. If the axis
// is out of range nothing is known.
func (f Fact) Splice(axis, count int, dims ...Dim) Fact {
	places := f.Rank()
	if count == 0 {
		places++
	}
	axis, ok := Axis(axis, places)
	if !ok || count < 0 || axis+count > f.Rank() {
		return Fact{}
	}
	return Shaped(slices.Concat(f.Dims[:axis], dims, f.Dims[axis+count:])...)
}

// Refine combines two descriptions of one shape.
func (f Fact) Refine(other Fact) Fact {
	if !f.Ranked {
		return other.Shape()
	}
	if f.Rank() == other.Rank() {
		f.Dims = slices.Clone(f.Dims)
		for i := range f.Dims {
			f.Dims[i] = f.Dims[i].Or(other.Dims[i])
		}
	}
	return f
}

// Join returns what holds of a tensor that is either f or other. Sizes that differ are [Unknown].
func (f Fact) Join(other Fact) Fact {
	if f.Rank() != other.Rank() {
		return Fact{}
	}
	joined := Fact{Ranked: f.Ranked, Dims: slices.Clone(f.Dims)}
	for i, size := range other.Dims {
		if f.Dims[i] == Unset {
			joined.Dims[i] = size
		} else if f.Dims[i] != size && size != Unset {
			joined.Dims[i] = Unknown
		}
	}
	if slices.Equal(f.Values, other.Values) && other.Values != nil {
		joined.Values = f.Values
	}
	if f.Item != nil && other.Item != nil {
		joined.Item = new(f.Item.Join(*other.Item))
	}
	return joined
}

func (f Fact) equal(other Fact) bool {
	if f.Ranked != other.Ranked || !slices.Equal(f.Dims, other.Dims) || !slices.Equal(f.Values, other.Values) {
		return false
	}
	if f.Item == nil || other.Item == nil {
		return f.Item == other.Item
	}
	return f.Item.equal(*other.Item)
}

// String reads like "[s1,128]", or "[...]" if not even the rank is known.
func (f Fact) String() string {
	if !f.Ranked {
		return "[...]"
	}
	return "[" + strings.Join(each(f.Dims, Dim.String), ",") + "]"
}
