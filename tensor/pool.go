package tensor

import (
	"unsafe"

	"github.com/kfrt/kfrt/status"
)

const (
	// smallBytes is the size up to which a tensor's elements travel with its header.
	smallBytes = 256
	// maxIdleHeaders bounds what a pool keeps after a burst.
	maxIdleHeaders = 4096
)

// Pool makes counted tensors and recycles their headers, so that a warm call allocates nothing.
// It serves one goroutine at a time; its tensors may go anywhere. The zero value is ready to use.
type Pool struct {
	// MaxBytes limits each tensor. Zero means the package's [MaxBytes].
	MaxBytes int
	idle     []*Tensor
}

// New returns a tensor with one reference. Numbers and booleans start with unspecified values, and
// take their memory from allocator, or from the heap if that is nil.
func (p *Pool) New(allocator Allocator, dtype DType, shape Shape) (*Tensor, error) {
	limit := p.MaxBytes
	if limit == 0 {
		limit = MaxBytes
	}
	n, err := checkedLen(dtype, shape, limit)
	if err != nil {
		return nil, err
	}
	t := p.header(dtype, shape, n)
	switch bytes := n * dtype.Size(); {
	case bytes <= smallBytes && !dtype.holdsPointers():
		if t.small == nil {
			t.small = new([smallBytes / 8]uint64)
		}
		t.data = unsafe.Pointer(t.small)
	case n == 1 && (dtype == Resource || dtype == Variant):
		if t.handle == nil {
			t.handle = new(any)
		}
		t.data = unsafe.Pointer(t.handle)
	case allocator == nil || dtype.holdsPointers():
		t.data = heapElements(dtype, n)
	default:
		if t.buffer, err = allocator.Allocate(bytes); err != nil {
			return nil, err
		}
		t.data = unsafe.Pointer(unsafe.SliceData(t.buffer.Bytes))
	}
	return t, nil
}

// View returns a tensor with one reference that shares the memory of source, from its element offset
// on. Numbers may be viewed as another dtype; they are copied if the address does not suit it.
func (p *Pool) View(source *Tensor, offset int, dtype DType, shape Shape) (*Tensor, error) {
	n, err := checkedLen(dtype, shape, MaxBytes)
	if err != nil {
		return nil, err
	}
	size := source.dtype.Size()
	if dtype != source.dtype && (dtype.holdsPointers() || source.dtype.holdsPointers()) ||
		uint(offset) > uint(source.length) || n*dtype.Size() > (source.length-offset)*size {
		return nil, status.Errorf(status.InvalidArgument, "cannot view a %s tensor of shape %s, from element %d on, as %s %s",
			source.dtype, source.shape, offset, dtype, shape.String())
	}
	if n == 0 { // and so no pointer past the end of source is made
		return p.New(nil, dtype, shape)
	}
	data := unsafe.Add(source.data, offset*size)
	if dtype != source.dtype && !isAligned(data, dtype) {
		t, err := p.New(nil, dtype, shape)
		if err == nil {
			copy(t.Bytes(), source.Bytes()[offset*size:])
		}
		return t, err
	}
	t := p.header(dtype, shape, n)
	t.data, t.base = data, source.root().Retain()
	return t, nil
}

// Export trades a reference to t for one to a tensor that a host may keep and write to: t itself if
// it is exclusive and not scratch, and otherwise a copy made with allocator.
func (p *Pool) Export(allocator Allocator, t *Tensor) (*Tensor, error) {
	if t.IsExclusive() && !t.IsScratch() {
		return t, nil
	}
	defer p.Release(t)
	exported, err := p.New(allocator, t.dtype, t.shape)
	if err == nil {
		Copy(exported, 0, t, 0, t.length)
	}
	return exported, err
}

// Charge makes owner hear when t's last reference is released, with bytes as the buffer's Tag. It is for the
// memory that strings and handles point to. It returns what t was charged before, and false, doing nothing, for
// a plain tensor, a view, or one with another owner. Charges of one tensor must not overlap in time.
func (p *Pool) Charge(t *Tensor, owner Owner, bytes int) (previous int, ok bool) {
	if t.References() == 0 || t.base != nil || t.buffer.Owner != nil && t.buffer.Owner != owner {
		return 0, false
	}
	previous = t.buffer.Tag
	t.buffer.Owner = owner
	t.buffer.Tag = bytes
	return previous, true
}

// Release is [Tensor.Release], except that the pool keeps the header.
func (p *Pool) Release(t *Tensor) {
	for t != nil && t.drop() {
		if len(p.idle) < maxIdleHeaders {
			p.idle = append(p.idle, t)
		}
		t = t.dispose()
	}
}

// Balance evens out the idle headers of two pools, for when one releases what the other has made.
func (p *Pool) Balance(other *Pool) {
	if len(p.idle) < len(other.idle) {
		p, other = other, p
	}
	kept := (len(p.idle) + len(other.idle) + 1) / 2
	other.idle = append(other.idle, p.idle[kept:]...)
	clear(p.idle[kept:])
	p.idle = p.idle[:kept]
}

func (p *Pool) header(dtype DType, shape Shape, length int) *Tensor {
	var t *Tensor
	if last := len(p.idle) - 1; last >= 0 {
		t, p.idle[last] = p.idle[last], nil
		p.idle = p.idle[:last]
	} else {
		t = new(Tensor)
	}
	t.dtype, t.length, t.refs = dtype, length, 1
	t.setShape(shape)
	return t
}
