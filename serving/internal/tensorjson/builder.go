package tensorjson

import (
	"bytes"
	"slices"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Builder gathers the elements of one tensor from JSON values: single elements, or arrays of them nested to
// any depth. All the values must have one shape.
type Builder struct {
	elements elements
	// shape grows as the first value is entered, with -1 for an array that has not been left yet.
	shape     tensor.Shape
	knowsRank bool
}

// NewBuilder returns a builder that reserves its memory from lease.
func NewBuilder(dtype tensor.DType, lease *budget.Lease) (*Builder, error) {
	b := new(Builder)
	switch dtype {
	case tensor.Float32:
		b.elements = newList(lease, (*Scanner).Float32)
	case tensor.Float64:
		b.elements = newList(lease, (*Scanner).float64)
	case tensor.Float16:
		b.elements = newList(lease, half(tensor.F16From))
	case tensor.BFloat16:
		b.elements = newList(lease, half(tensor.BF16From))
	case tensor.Int8:
		b.elements = newList(lease, Int[int8])
	case tensor.Int16:
		b.elements = newList(lease, Int[int16])
	case tensor.Int32:
		b.elements = newList(lease, Int[int32])
	case tensor.Int64:
		b.elements = newList(lease, Int[int64])
	case tensor.Uint8:
		b.elements = newList(lease, unsigned[uint8])
	case tensor.Uint16:
		b.elements = newList(lease, unsigned[uint16])
	case tensor.Uint32:
		b.elements = newList(lease, unsigned[uint32])
	case tensor.Uint64:
		b.elements = newList(lease, unsigned[uint64])
	case tensor.Bool:
		b.elements = newList(lease, (*Scanner).Bool)
	case tensor.String:
		b.elements = newList(lease, (*Scanner).Bytes)
	default:
		return nil, errNoJSON(dtype)
	}
	return b, nil
}

func errNoJSON(dtype tensor.DType) error {
	return status.Errorf(status.Unimplemented, "JSON cannot hold a tensor of %v", dtype)
}

// Expect makes room at once for all the elements that s has left, which saves growing step by step.
func (b *Builder) Expect(s *Scanner) {
	if _, isText := b.elements.(*list[string]); !isText { // Text has commas of its own.
		s.Fail(b.elements.grow(bytes.Count(s.data[s.pos:], []byte{','}) + 1))
	}
}

// Read adds the elements of the next value.
func (b *Builder) Read(s *Scanner) { b.read(s, 0) }

func (b *Builder) read(s *Scanner, axis int) {
	isArray := s.next() == '['
	if !b.knowsRank && isArray {
		b.shape = append(b.shape, -1)
	}
	if !isArray {
		b.knowsRank = true
	}
	if isArray != (axis < len(b.shape)) {
		kind := s.Peek()
		s.Skip()
		s.Failf("Encountered %s at unexpected level: %d, in arrays that began %d deep", kind, axis, len(b.shape))
		return
	}
	if !isArray {
		b.elements.readOne(s)
		return
	}
	size := 0
	if !b.knowsRank && s.opensInnermost() {
		b.knowsRank = true
	}
	if b.knowsRank && axis == len(b.shape)-1 {
		size = b.elements.readArray(s)
	} else {
		for range s.Elements() {
			b.read(s, axis+1)
			size++
		}
		b.knowsRank = true
	}
	if b.shape[axis] < 0 {
		b.shape[axis] = size
	} else if size != b.shape[axis] {
		s.Failf("Encountered list at unexpected size: %d at level: %d expected size: %d", size, axis, b.shape[axis])
	}
}

// opensInnermost reports whether the array that comes next does not begin with another.
func (s *Scanner) opensInnermost() bool {
	ahead := *s
	return ahead.take('[') && ahead.next() != '['
}

// Shape returns the shape of the values that were read.
func (b *Builder) Shape() tensor.Shape { return b.shape }

// Tensor returns all the elements as a tensor of this shape, or InvalidArgument if their number does not suit it.
func (b *Builder) Tensor(shape tensor.Shape) (*tensor.Tensor, error) { return b.elements.tensor(shape) }

// elements is a list of any element type.
type elements interface {
	grow(n int) error
	readOne(s *Scanner)
	readArray(s *Scanner) (size int)
	tensor(shape tensor.Shape) (*tensor.Tensor, error)
}

type list[T any] struct {
	items []T
	parse func(*Scanner) T
	lease *budget.Lease
}

func newList[T any](lease *budget.Lease, parse func(*Scanner) T) *list[T] {
	return &list[T]{parse: parse, lease: lease}
}

func (l *list[T]) grow(n int) error {
	if err := l.lease.Reserve(n, tensor.DTypeOf[T]().Size()); err != nil {
		return err
	}
	l.items = slices.Grow(l.items, n)
	return nil
}

func (l *list[T]) readOne(s *Scanner) {
	if len(l.items) == cap(l.items) {
		if err := l.grow(max(len(l.items), 16)); err != nil {
			s.Fail(err)
			return
		}
	}
	l.items = append(l.items, l.parse(s))
}

func (l *list[T]) readArray(s *Scanner) int {
	before := len(l.items)
	for more := s.open('[', ']', "array"); more; more = s.more(']') {
		if len(l.items) < cap(l.items) {
			l.items = append(l.items, l.parse(s))
		} else {
			l.readOne(s)
		}
	}
	return len(l.items) - before
}

func (l *list[T]) tensor(shape tensor.Shape) (*tensor.Tensor, error) {
	if len(shape) > 0 {
		return tensor.FromSlice(l.items, shape...)
	}
	if len(l.items) != 1 {
		return nil, status.Errorf(status.InvalidArgument, "shape [] needs 1 element, got %d", len(l.items))
	}
	return tensor.Scalar(l.items[0]), nil
}
