package stateops

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// sequence is the row of tensors behind a list, an array or a stack. Some of them may be unset.
//
// Items are copied, one after the other, into slabs. A loop therefore allocates per slab and not per step,
// and a sequence that was filled in order is stacked with no copy.
type sequence struct {
	dtype tensor.DType
	// isVariant is true of a list. The others are resources.
	isVariant bool
	// itemShape is what every item must agree with.
	itemShape tensor.PartialShape
	items     []item
	// bytes is the size of the items' elements, and of what those point to.
	bytes int

	// slab has room from element used on. Views and clones hold references to it, so while it is
	// exclusive its items may be overwritten.
	slab *tensor.Tensor
	used int
	// lastShape lets items of one shape share it.
	lastShape tensor.Shape
}

// item is a run of elements in source, or unset if that is nil.
type item struct {
	source *tensor.Tensor
	offset int
	shape  tensor.Shape
	// payload is the size of the text or the lists in the item.
	payload int
	// isCleared marks an array's item that has been read, and so is gone.
	isCleared bool
}

const (
	itemOverhead = int(unsafe.Sizeof(item{}))
	// maxSlabBytes bounds the memory that one surviving item can keep alive.
	maxSlabBytes = 1 << 20
)

func (it item) bytes() int {
	if it.source == nil {
		return 0
	}
	return it.shape.Len()*it.source.DType().Size() + it.payload
}

func (s *sequence) payloadBytes() int { return s.bytes + len(s.items)*itemOverhead }

func (s *sequence) clone() sequence {
	if s.slab != nil {
		s.slab.Retain()
	}
	return sequence{dtype: s.dtype, isVariant: s.isVariant, itemShape: s.itemShape, items: slices.Clone(s.items), bytes: s.bytes}
}

func checkIndex(index, count int) error {
	if index < 0 || index >= count {
		return status.Errorf(status.InvalidArgument, "index %d is not in [0, %d)", index, count)
	}
	return nil
}

func (s *sequence) checkDType(dtype tensor.DType) error {
	if dtype != s.dtype {
		return status.Errorf(status.InvalidArgument, "the items are %s, not %s", s.dtype, dtype)
	}
	return nil
}

func (s *sequence) checkItem(dtype tensor.DType, shape tensor.Shape) error {
	if !s.itemShape.Accepts(shape) {
		return status.Errorf(status.InvalidArgument, "an item of shape %s is not compatible with the element shape %s",
			shape.String(), s.itemShape)
	}
	return s.checkDType(dtype)
}

func (s *sequence) checkLimit(ctx *fallback.OpKernelContext, count, moreBytes int) error {
	limit := ctx.Limits().TensorBytes
	if count > limit/itemOverhead || moreBytes > limit-count*itemOverhead-s.bytes {
		return status.Errorf(status.ResourceExhausted, "a sequence of %d %s tensors exceeds the limit of %d bytes per tensor",
			count, s.dtype, limit)
	}
	return nil
}

// resize drops items from the end, or adds unset ones.
func (s *sequence) resize(ctx *fallback.OpKernelContext, count int) error {
	if count < 0 {
		return status.Errorf(status.InvalidArgument, "the number of items cannot be %d", count)
	}
	for i := count; i < len(s.items); i++ {
		s.put(i, item{})
	}
	if err := s.checkLimit(ctx, count, 0); err != nil {
		return err
	}
	s.items = slices.Grow(s.items, max(count-len(s.items), 0))[:count]
	return nil
}

// reach grows the sequence, if it must, until it has an item at index.
func (s *sequence) reach(ctx *fallback.OpKernelContext, index int) error {
	if index < len(s.items) {
		return checkIndex(index, len(s.items))
	}
	return s.resize(ctx, kernelkit.AddSizes(index, 1))
}

func (s *sequence) put(index int, it item) {
	s.bytes += it.bytes() - s.items[index].bytes()
	s.items[index] = it
}

func (s *sequence) share(shape tensor.Shape) tensor.Shape {
	if !s.lastShape.Equal(shape) {
		s.lastShape = append(tensor.Shape(nil), shape...)
	}
	return s.lastShape
}

// set copies value into an item that exists.
func (s *sequence) set(ctx *fallback.OpKernelContext, index int, value *tensor.Tensor) error {
	return s.setPart(ctx, index, value, 0, value.Shape())
}

// setPart is set for the elements of value, from offset on, that make up shape.
func (s *sequence) setPart(ctx *fallback.OpKernelContext, index int, value *tensor.Tensor, offset int, shape tensor.Shape) error {
	it, length := s.items[index], shape.Len()
	if err := s.checkItem(value.DType(), shape); err != nil {
		return err
	}
	if it.source == nil || it.source != s.slab || !s.slab.IsExclusive() || it.shape.Len() != length {
		if err := s.makeRoom(ctx, length, it.source == nil); err != nil {
			return err
		}
		it.source, it.offset = s.slab, s.used
		s.used += length
	}
	it.shape = s.share(shape)
	it.payload = invoke.PayloadBytes(value, offset, length)
	s.put(index, it)
	freezeLists(value)
	return strided.Copy(ctx, it.source, it.offset, value, offset, strided.Run(length))
}

// makeRoom sees to it that the slab has length free elements. When an unset item is filled, the others are
// likely to follow.
func (s *sequence) makeRoom(ctx *fallback.OpKernelContext, length int, expectsMore bool) error {
	bytes := length * s.dtype.Size()
	if err := s.checkLimit(ctx, len(s.items), bytes); err != nil {
		return err
	}
	if s.slab != nil && length <= s.slab.Len()-s.used {
		return nil
	}
	count := 1
	if expectsMore {
		count = max(1, min(len(s.items), min(maxSlabBytes, ctx.Limits().TensorBytes)/max(bytes, 1)))
	}
	slab, err := newLasting(ctx, s.dtype, tensor.Shape{count, length})
	if err == nil {
		s.slab, s.used = slab, 0
	}
	return err
}

func (s *sequence) push(ctx *fallback.OpKernelContext, value *tensor.Tensor) error {
	if err := s.resize(ctx, len(s.items)+1); err != nil {
		return err
	}
	return s.set(ctx, len(s.items)-1, value)
}

// setRows copies each row of value into the item that indices names, or into the items in order if it is nil.
func (s *sequence) setRows(ctx *fallback.OpKernelContext, indices []int, value *tensor.Tensor) error {
	shape := value.Shape()[1:]
	if err := s.checkItem(value.DType(), shape); err != nil {
		return err
	}
	source, err := s.copyWhole(ctx, value)
	if err != nil {
		return err
	}
	it := item{source: source, shape: s.share(shape)}
	length := shape.Len()
	for row := range value.Dim(0) {
		index := row
		if indices != nil {
			index = indices[row]
		}
		it.offset = row * length
		it.payload = invoke.PayloadBytes(source, it.offset, length)
		s.put(index, it)
	}
	return nil
}

// setPieces cuts value along its first axis into the first len(lengths) items.
func (s *sequence) setPieces(ctx *fallback.OpKernelContext, lengths []int, value *tensor.Tensor) error {
	total := 0
	for i, length := range lengths {
		if length < 0 {
			return status.Errorf(status.InvalidArgument, "lengths[%d] = %d is negative", i, length)
		}
		total = kernelkit.AddSizes(total, length)
	}
	if total != value.Dim(0) {
		return status.Errorf(status.InvalidArgument, "the lengths add up to %d, but the value has shape %s", total, value.Shape())
	}
	source, err := s.copyWhole(ctx, value)
	if err = cmp.Or(err, s.checkDType(value.DType())); err != nil {
		return err
	}
	shape := kernelkit.CopyShape(value.Shape()...)
	offset := 0
	for i, length := range lengths {
		shape[0] = length
		s.put(i, item{source: source, offset: offset, shape: s.share(shape), payload: invoke.PayloadBytes(source, offset, shape.Len())})
		offset += shape.Len()
	}
	return nil
}

// copyWhole returns a tensor equal to value that lasts as long as the sequence.
func (s *sequence) copyWhole(ctx *fallback.OpKernelContext, value *tensor.Tensor) (*tensor.Tensor, error) {
	if err := s.checkLimit(ctx, len(s.items), value.Len()*value.DType().Size()); err != nil {
		return nil, err
	}
	if s.isVariant && ctx.HoldForVariant(value) {
		return value, nil
	}
	source, err := newLasting(ctx, value.DType(), value.Shape())
	if err != nil {
		return nil, err
	}
	freezeLists(value)
	return source, strided.Copy(ctx, source, 0, value, 0, strided.Run(value.Len()))
}
