package shapes

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/tensor"
)

// maxValues is the length of the longest vector whose elements are tracked.
const maxValues = 32

// Fact is what is known of a tensor. The zero value knows nothing. Its slices are never modified.
type Fact struct {
	// Dims holds the sizes, if Ranked is set.
	Dims   []Dim
	Ranked bool
	// Values holds the elements of an integer scalar or short vector, or is nil.
	Values []Dim
	// element describes every item of a TensorList. Sizes in which items may differ are Unknown.
	element *Fact
}

func shaped(dims ...Dim) Fact { return Fact{Dims: dims, Ranked: true} }

func scalarOf(value Dim) Fact { return Fact{Ranked: true, Values: []Dim{value}} }

func vectorOf(values []Dim) Fact {
	fact := shaped(Known(len(values)))
	if len(values) <= maxValues {
		fact.Values = append([]Dim{}, values...)
	}
	return fact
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

// SameShape reports whether two tensors are known to have one shape.
func (f Fact) SameShape(other Fact) bool {
	return f.Ranked && other.Ranked && slices.Equal(f.Dims, other.Dims)
}

// BroadcastsTo reports whether broadcasting f with other is known to succeed and give other's shape.
func (f Fact) BroadcastsTo(other Fact) bool {
	if f.Rank() == 0 {
		return true
	}
	fits := f.Ranked && f.Rank() <= other.Rank()
	for i := 1; fits && i <= f.Rank(); i++ {
		fits = f.Dim(-i).Is(1) || f.Dim(-i) == other.Dim(-i)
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
		var ok bool
		if ints[i], ok = d.Value(); !ok {
			return nil, false
		}
	}
	return ints, f.Values != nil
}

// Int returns the only element, if it is known.
func (f Fact) Int() (int, bool) {
	if len(f.Values) != 1 {
		return 0, false
	}
	return f.Values[0].Value()
}

// elements is Values, or as many Unknowns as a scalar or a short vector has elements.
func (f Fact) elements() []Dim {
	length, ok := f.Dim(0).Value()
	switch {
	case f.Values != nil:
		return f.Values
	case f.Rank() == 0:
		return []Dim{Unknown}
	case f.Rank() == 1 && ok && length <= maxValues:
		return slices.Repeat([]Dim{Unknown}, length)
	}
	return nil
}

func (f Fact) shape() Fact { return Fact{Dims: f.Dims, Ranked: f.Ranked} }

// Ints returns the elements of an int32 or int64 tensor of any rank, if it is short.
func Ints(t *tensor.Tensor) ([]int, bool) {
	if t == nil || t.Len() > maxValues {
		return nil, false
	}
	ints := make([]int, t.Len())
	switch t.DType() {
	case tensor.Int32:
		for i, x := range tensor.Flat[int32](t) {
			ints[i] = int(x)
		}
	case tensor.Int64:
		for i, x := range tensor.Flat[int64](t) {
			if x < math.MinInt || x > math.MaxInt {
				return nil, false
			}
			ints[i] = int(x)
		}
	default:
		return nil, false
	}
	return ints, true
}

func knownDims(numbers []int) []Dim {
	dims := make([]Dim, len(numbers))
	for i, number := range numbers {
		dims[i] = Known(number)
	}
	return dims
}

func constantFact(t *tensor.Tensor) Fact {
	if t == nil {
		return Fact{}
	}
	fact := shaped(knownDims(t.Shape())...)
	if ints, ok := Ints(t); ok && t.Rank() <= 1 {
		fact.Values = knownDims(ints)
	}
	return fact
}

// join returns what holds of a tensor that is either a or b. Sizes that differ are Unknown.
func join(a, b Fact) Fact {
	if a.Rank() != b.Rank() {
		return Fact{}
	}
	joined := Fact{Ranked: a.Ranked, Dims: slices.Clone(a.Dims)}
	for i := range joined.Dims {
		if a.Dims[i] == vacant {
			joined.Dims[i] = b.Dims[i]
		} else if a.Dims[i] != b.Dims[i] && b.Dims[i] != vacant {
			joined.Dims[i] = Unknown
		}
	}
	if slices.Equal(a.Values, b.Values) && b.Values != nil {
		joined.Values = a.Values
	}
	if a.element != nil && b.element != nil {
		element := join(*a.element, *b.element)
		joined.element = &element
	}
	return joined
}

func (f Fact) equal(other Fact) bool {
	if f.element == nil || other.element == nil {
		return f.element == other.element && f.Ranked == other.Ranked &&
			slices.Equal(f.Dims, other.Dims) && slices.Equal(f.Values, other.Values)
	}
	return f.Ranked == other.Ranked && f.element.equal(*other.element)
}

// sizesOf reads a vector that holds a shape.
func sizesOf(vector Fact) Fact {
	elements := vector.elements()
	if vector.Rank() != 1 || elements == nil {
		return Fact{}
	}
	return sizesFact(elements, true)
}

// refine combines two descriptions of one shape.
func refine(a, b Fact) Fact {
	if !a.Ranked {
		return b.shape()
	}
	if a.Rank() == b.Rank() {
		a.Dims = slices.Clone(a.Dims)
		for i := range a.Dims {
			a.Dims[i] = either(a.Dims[i], b.Dims[i])
		}
	}
	return a
}
