package tensor

import (
	"sync/atomic"
	"unsafe"

	"github.com/kfrt/kfrt/status"
)

// Buffer is memory on loan to a counted tensor.
type Buffer struct {
	// Bytes is the memory.
	Bytes []byte
	// Owner, unless nil, gets the buffer back, once, when the last reference is released.
	Owner Owner
	// Tag is the owner's own note.
	Tag int
	// Scratch marks memory that is meant to be returned before the call that took it ends.
	Scratch bool
	// ReadOnly marks memory that others can see, whatever the count of references says.
	ReadOnly bool
}

// Owner takes buffers back. Free may be called from any goroutine.
type Owner interface {
	Free(Buffer)
}

// Allocator lends buffers. Their contents are unspecified.
type Allocator interface {
	Allocate(bytes int) (Buffer, error)
}

// Wrap returns a counted tensor of numbers or booleans over buffer, with one reference, the caller's.
// The buffer must be aligned for the dtype and large enough. On an error it stays the caller's.
func Wrap(dtype DType, buffer Buffer, dims ...int) (*Tensor, error) {
	n, err := checkedLen(dtype, dims, MaxBytes)
	if err != nil {
		return nil, err
	}
	data := unsafe.Pointer(unsafe.SliceData(buffer.Bytes))
	if !dtype.IsPlain() || n*dtype.Size() > len(buffer.Bytes) || !isAligned(data, dtype) {
		return nil, status.Errorf(status.InvalidArgument, "a buffer of %d bytes at %p cannot hold a %s tensor of shape %s",
			len(buffer.Bytes), data, dtype, Shape(dims).String())
	}
	t := newPlain(dtype, dims, n, data)
	t.buffer, t.refs = buffer, 1
	return t, nil
}

// WrapHandle is [NewHandle] for a value that must be freed. The tensor is counted, with one reference, the
// caller's, and owner hears when the last is released.
func WrapHandle(dtype DType, value any, owner Owner) *Tensor {
	t := NewHandle(dtype, value)
	t.buffer.Owner, t.refs = owner, 1
	return t
}

// Retain adds a reference to t, and returns t.
func (t *Tensor) Retain() *Tensor {
	t.RetainN(1)
	return t
}

// RetainN adds n references to t. The caller must hold one already.
func (t *Tensor) RetainN(n int) {
	if atomic.LoadInt32(&t.refs) > 0 {
		atomic.AddInt32(&t.refs, int32(n))
	}
}

// Release gives up a reference. After the last, the memory is reused. It does nothing on nil.
func (t *Tensor) Release() {
	if t != nil && t.drop() {
		t.dispose().Release()
	}
}

// drop gives up a reference and reports whether it was the last.
func (t *Tensor) drop() bool {
	// A count of 1 is the caller's own reference, so nobody can race with it.
	refs := atomic.LoadInt32(&t.refs)
	return refs == 1 || refs > 1 && atomic.AddInt32(&t.refs, -1) == 0
}

// dispose empties a tensor that nobody holds, and returns the base that it held, if any.
func (t *Tensor) dispose() *Tensor {
	base := t.base
	if t.buffer.Owner != nil {
		t.buffer.Owner.Free(t.buffer)
		t.buffer = Buffer{}
	}
	if t.handle != nil {
		*t.handle = nil
	}
	t.data = nil
	t.length = 0
	t.refs = 0
	t.base = nil
	return base
}

// References returns how many references to t are held, or 0 for a plain tensor.
func (t *Tensor) References() int { return int(atomic.LoadInt32(&t.refs)) }

// IsExclusive reports whether the caller's reference is the only way to reach t's memory, so that
// it may be overwritten. A plain tensor never is.
func (t *Tensor) IsExclusive() bool {
	return atomic.LoadInt32(&t.refs) == 1 && (t.base == nil || atomic.LoadInt32(&t.base.refs) == 1) && !t.root().buffer.ReadOnly
}

// IsScratch reports whether t lies in a [Buffer] marked Scratch.
func (t *Tensor) IsScratch() bool { return t.root().buffer.Scratch }

func (t *Tensor) root() *Tensor {
	if t.base != nil {
		return t.base
	}
	return t
}

// IsBorrowed reports whether a reference does not secure t's contents beyond the current call: the memory
// is scratch, or belongs to a plain tensor, whose maker may write to it.
func (t *Tensor) IsBorrowed() bool { return t.IsScratch() || t.root().References() == 0 }
