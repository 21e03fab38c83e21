//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// loan is Go memory that TensorFlow holds. C may keep a pointer to it only while it is pinned.
type loan struct {
	pinner runtime.Pinner
	free   func()
}

var (
	// loans maps the tag that TensorFlow hands back to its loan: C cannot hold the loan itself.
	loans   sync.Map
	lastTag atomic.Uintptr
	// deallocator is the C function that ends a loan. Callbacks are never freed, so there is only one.
	deallocator = sync.OnceValue(func() uintptr {
		return purego.NewCallback(func(_, _, tag uintptr) { endLoan(tag) })
	})
)

func endLoan(tag uintptr) {
	if ended, ok := loans.LoadAndDelete(tag); ok {
		ended.(*loan).pinner.Unpin()
		ended.(*loan).free()
	}
}

// Import hands a tensor to TensorFlow, as [fallback.ForeignRuntime] describes. TensorFlow uses numbers and
// booleans where they lie if that is on a 64-byte boundary, as all but the smallest of kfrt's own tensors
// do. Otherwise it copies them.
func (r *Runtime) Import(t *tensor.Tensor) (fallback.ForeignHandle, error) {
	dtype, dims := t.DType(), make([]int64, t.Rank())
	for i := range dims {
		dims[i] = int64(t.Dim(i))
	}
	memory, lent := t.Bytes(), &loan{free: t.Release}
	switch {
	case dtype == tensor.String:
		memory, lent.free = r.c.copyStrings(tensor.Flat[string](t))
		t.Release()
	case !dtype.IsPlain():
		t.Release()
		return nil, status.Errorf(status.Unimplemented, "a %s cannot cross between kfrt and TensorFlow", dtype)
	}
	data := unsafe.Pointer(unsafe.SliceData(memory))
	tag := lastTag.Add(1)
	lent.pinner.Pin(data)
	loans.Store(tag, lent)
	raw := r.c.newTensor(int32(dtype), unsafe.SliceData(dims), int32(len(dims)), data, uintptr(len(memory)), deallocator(), tag)
	if raw == 0 {
		endLoan(tag)
		return nil, status.Errorf(status.InvalidArgument, "TensorFlow refuses a %s tensor of shape %v", dtype, dims)
	}
	defer r.c.deleteTensor(raw)
	h := &handle{c: r.c}
	if err := r.c.try(func(s cStatus) { h.raw = r.c.newHandle(raw, s) }); err != nil {
		return nil, err
	}
	return h, nil
}

// copyStrings lays out strings as TensorFlow's. Long ones go to C's heap, so free must be called.
func (c *api) copyStrings(values []string) (memory []byte, free func()) {
	memory = aligned.Bytes(len(values) * len(cString{}))
	elements := unsafe.Slice((*cString)(unsafe.Pointer(unsafe.SliceData(memory))), len(values))
	for i, value := range values {
		c.stringInit(&elements[i])
		c.stringCopy(&elements[i], unsafe.StringData(value), uintptr(len(value)))
	}
	return memory, func() {
		for i := range elements {
			c.stringDealloc(&elements[i])
		}
	}
}

// handle is a TFE_TensorHandle.
type handle struct {
	c   *api
	raw cHandle
}

func (h *handle) DType() tensor.DType { return tensor.DType(h.c.handleType(h.raw)) }

func (h *handle) Shape() (shape tensor.Shape, err error) {
	err = h.c.try(func(s cStatus) {
		rank := h.c.handleRank(h.raw, s)
		for i := int32(0); i < rank && h.c.isOK(s); i++ {
			shape = append(shape, int(h.c.handleDim(h.raw, i, s)))
		}
	})
	return shape, err
}

func (h *handle) Release() { h.c.deleteHandle(h.raw) }

func (h *handle) Export() (*tensor.Tensor, error) {
	shape, err := h.Shape()
	if err != nil {
		return nil, err
	}
	owner := tensorOwner{c: h.c}
	if err := h.c.try(func(s cStatus) { owner.raw = h.c.resolveHandle(h.raw, s) }); err != nil {
		return nil, err
	}
	dtype, data := h.DType(), h.c.tensorData(owner.raw)
	if dtype == tensor.String || shape.Len() == 0 {
		defer owner.Free(tensor.Buffer{})
		return h.c.readStrings(dtype, shape, data)
	}
	// Scratch makes whatever outlives the call a copy on Go's heap, where the collector can free it.
	t, err := tensor.Wrap(dtype, tensor.Buffer{
		Bytes: unsafe.Slice((*byte)(data), h.c.tensorByteSize(owner.raw)), Owner: owner, Scratch: true, ReadOnly: true,
	}, shape...)
	if err != nil {
		owner.Free(tensor.Buffer{})
	}
	return t, err
}

// readStrings copies a tensor of strings, or one with no elements.
func (c *api) readStrings(dtype tensor.DType, shape tensor.Shape, data unsafe.Pointer) (*tensor.Tensor, error) {
	t, err := tensor.New(dtype, shape...)
	if err != nil || t.Len() == 0 {
		return t, err
	}
	values := tensor.Flat[string](t)
	elements := unsafe.Slice((*cString)(data), t.Len())
	for i := range values {
		values[i] = strings.Clone(unsafe.String(c.stringData(&elements[i]), c.stringSize(&elements[i])))
	}
	return t, nil
}

// tensorOwner keeps a TF_Tensor for as long as a Go tensor shares its memory.
type tensorOwner struct {
	c   *api
	raw cTensor
}

func (o tensorOwner) Free(tensor.Buffer) { o.c.deleteTensor(o.raw) }
