package tensor

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/kfrt/kfrt/status"
)

// MaxBytes is the size of the largest tensor that [New] makes. Models have a lower limit of their own.
const MaxBytes = min(math.MaxInt, 1<<36)

// Tensor is a dense, row-major array in host memory. Use it by pointer.
type Tensor struct {
	data   unsafe.Pointer
	shape  Shape
	length int
	dtype  DType

	// refs is 0 for a plain tensor. It is read and written atomically, except by a sole holder.
	refs int32
	// base is the tensor whose memory a counted view shares, and holds a reference to.
	base   *Tensor
	buffer Buffer
	// small stays with a recycled header, so that tiny tensors need no allocator. handle does that for one handle.
	small  *[smallBytes / 8]uint64
	handle *any
	dims   [5]int
}

// New returns a tensor of zeros, empty strings or nil handles.
func New(dtype DType, dims ...int) (*Tensor, error) {
	n, err := checkedLen(dtype, dims, MaxBytes)
	if err != nil {
		return nil, err
	}
	return newPlain(dtype, dims, n, heapElements(dtype, n)), nil
}

// FromSlice returns a tensor that shares the memory of values. With no dims it is a vector.
func FromSlice[T any](values []T, dims ...int) (*Tensor, error) {
	dtype := DTypeOf[T]()
	if dtype == Invalid {
		return nil, status.Errorf(status.InvalidArgument, "a tensor cannot hold the elements of a %T", values)
	}
	if len(dims) == 0 {
		dims = []int{len(values)}
	}
	n, err := Shape(dims).CheckedLen()
	if err != nil {
		return nil, err
	}
	if n != len(values) {
		return nil, status.Errorf(status.InvalidArgument, "shape %s needs %d elements, got %d", Shape(dims).String(), n, len(values))
	}
	return newPlain(dtype, dims, n, unsafe.Pointer(unsafe.SliceData(values))), nil
}

// Vector returns a tensor of rank 1 that shares the memory of values. It panics if T is not the
// element of a dtype.
func Vector[T any](values ...T) *Tensor {
	t, err := FromSlice(values)
	if err != nil {
		panic(err)
	}
	return t
}

// Scalar returns a tensor of rank 0. It panics if T is not the element of a dtype.
func Scalar[T any](value T) *Tensor {
	t := Vector(value)
	t.shape = t.shape[:0]
	return t
}

// NewHandle returns a scalar [Resource] or [Variant] tensor that holds value. It panics on another dtype.
func NewHandle(dtype DType, value any) *Tensor {
	if dtype != Resource && dtype != Variant {
		panic("tensor: a handle cannot be " + dtype.String())
	}
	return newPlain(dtype, nil, 1, unsafe.Pointer(&value))
}

// FromBytes returns a tensor of numbers or booleans over raw, which is in the machine's byte order.
// It shares raw, unless that is not aligned for the dtype. With no dims it is a scalar.
func FromBytes(dtype DType, raw []byte, dims ...int) (*Tensor, error) {
	n, err := checkedLen(dtype, dims, math.MaxInt)
	if err != nil {
		return nil, err
	}
	if !dtype.IsPlain() {
		return nil, status.Errorf(status.InvalidArgument, "a %s tensor cannot be made of raw bytes", dtype)
	}
	if len(raw) != n*dtype.Size() {
		return nil, status.Errorf(status.InvalidArgument, "a %s tensor of shape %s takes %d bytes, got %d",
			dtype, Shape(dims).String(), n*dtype.Size(), len(raw))
	}
	t := newPlain(dtype, dims, n, unsafe.Pointer(unsafe.SliceData(raw)))
	if !isAligned(t.data, dtype) {
		t.data = heapElements(dtype, n)
		copy(t.Bytes(), raw)
	}
	return t, nil
}

func isAligned(p unsafe.Pointer, dtype DType) bool {
	return uintptr(p)&uintptr(min(dtype.Size(), 8)-1) == 0
}

func newPlain(dtype DType, dims Shape, length int, data unsafe.Pointer) *Tensor {
	t := &Tensor{data: data, length: length, dtype: dtype}
	t.setShape(dims)
	return t
}

func (t *Tensor) setShape(dims Shape) {
	if len(dims) > len(t.dims) {
		t.shape = append(Shape(nil), dims...)
		return
	}
	for i, d := range dims { //nolint:staticcheck // This is quicker than the call of memmove that copy makes.
		t.dims[i] = d
	}
	t.shape = t.dims[:len(dims):len(dims)]
}

func checkedLen(dtype DType, dims Shape, maxBytes int) (int, error) {
	n, err := dims.CheckedLen()
	if err != nil {
		return 0, err
	}
	size := dtype.Size()
	if size == 0 {
		return 0, status.Errorf(status.Unimplemented, "a tensor cannot hold %s elements", dtype)
	}
	if overflow, bytes := bits.Mul(uint(n), uint(size)); overflow != 0 || bytes > uint(maxBytes) {
		return 0, status.Errorf(status.ResourceExhausted, "a %s tensor of shape %s exceeds the limit of %d bytes per tensor",
			dtype, dims.String(), maxBytes)
	}
	return n, nil
}

func heapElements(dtype DType, n int) unsafe.Pointer {
	switch dtype {
	case String:
		return unsafe.Pointer(unsafe.SliceData(make([]string, n)))
	case Resource, Variant:
		return unsafe.Pointer(unsafe.SliceData(make([]any, n)))
	default:
		return unsafe.Pointer(unsafe.SliceData(make([]uint64, (uint(n*dtype.Size())+7)/8)))
	}
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType { return t.dtype }

// Shape returns the dimensions. Do not change them.
func (t *Tensor) Shape() Shape { return t.shape }

// Rank returns the number of dimensions.
func (t *Tensor) Rank() int { return len(t.shape) }

// Dim returns the size of dimension i. A negative i counts from the end.
func (t *Tensor) Dim(i int) int {
	if i < 0 {
		i += len(t.shape)
	}
	return t.shape[i]
}

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.length }

// Bytes returns the memory of a tensor of numbers or booleans, and nil for any other.
func (t *Tensor) Bytes() []byte {
	if t.dtype.holdsPointers() {
		return nil
	}
	return unsafe.Slice((*byte)(t.data), t.length*t.dtype.Size())
}

// Data returns the elements of t without a copy, or InvalidArgument if they are not of type T.
func Data[T any](t *Tensor) ([]T, error) {
	if t == nil {
		return nil, status.Errorf(status.InvalidArgument, "the tensor is nil")
	}
	if !t.holds(DTypeOf[T]()) {
		return nil, status.Errorf(status.InvalidArgument, "the tensor holds %s, not the elements of a %T", t.dtype, []T(nil))
	}
	return unsafe.Slice((*T)(t.data), t.length), nil
}

// Flat is [Data] for kernels, whose dtypes have been checked already. It also reads numbers as any
// other number of the same size, for code that only moves them. Any other mismatch panics.
func Flat[T any](t *Tensor) []T {
	var element T
	if size := unsafe.Sizeof(element); int(size) != t.dtype.Size() || size == uintptr(referenceSize) && !t.readsAs(DTypeOf[T]()) {
		panic("tensor: wrong element type for a tensor of " + t.dtype.String())
	}
	return unsafe.Slice((*T)(t.data), t.length)
}

func (t *Tensor) holds(dtype DType) bool {
	return dtype == t.dtype.Storage() || dtype == Variant && t.dtype == Resource
}

func (t *Tensor) readsAs(dtype DType) bool {
	return t.holds(dtype) || dtype.IsPlain() && t.dtype.IsPlain()
}

// Reshape returns a plain tensor with other dimensions over the same memory, which is then never reused.
func (t *Tensor) Reshape(dims ...int) (*Tensor, error) {
	n, err := Shape(dims).CheckedLen()
	if err != nil {
		return nil, err
	}
	if n != t.length {
		return nil, status.Errorf(status.InvalidArgument, "cannot reshape %s to %s", t.shape, Shape(dims).String())
	}
	t.Retain()
	return newPlain(t.dtype, dims, n, t.data), nil
}

// Clone returns a plain tensor with a copy of the elements.
func (t *Tensor) Clone() *Tensor {
	clone := newPlain(t.dtype, t.shape, t.length, heapElements(t.dtype, t.length))
	Copy(clone, 0, t, 0, t.length)
	return clone
}

// Copy moves n elements from src, starting at element from, to dst, starting at element to. Like Go's
// copy it allows overlap. It panics if the dtypes differ or a range is out of bounds.
func Copy(dst *Tensor, to int, src *Tensor, from, n int) {
	if dst.dtype != src.dtype {
		panic("tensor: cannot copy " + src.dtype.String() + " to " + dst.dtype.String())
	}
	switch dst.dtype {
	case String:
		copy(Flat[string](dst)[to:to+n], Flat[string](src)[from:from+n])
	case Resource, Variant:
		copy(Flat[any](dst)[to:to+n], Flat[any](src)[from:from+n])
	default:
		size := dst.dtype.Size()
		copy(dst.Bytes()[to*size:(to+n)*size], src.Bytes()[from*size:(from+n)*size])
	}
}
