package fallback

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// RuntimeFallbackTensor is a tensor that a [ForeignRuntime] owns. It knows its dtype and shape without
// reading the elements. Any number of goroutines may read it, until it is released.
type RuntimeFallbackTensor struct {
	runtime ForeignRuntime
	handle  ForeignHandle
	dtype   tensor.DType
	shape   tensor.Shape

	isReleased atomic.Bool
	// cleanup frees the handle of a tensor that nobody released.
	cleanup runtime.Cleanup
}

// NewRuntimeFallbackTensor takes over a handle of owner's, even if it fails. A resource, or a dtype that
// kfrt's tensors cannot hold, is Unimplemented. A variant can be held, but only its own runtime can read it.
func NewRuntimeFallbackTensor(owner ForeignRuntime, handle ForeignHandle) (*RuntimeFallbackTensor, error) {
	t := &RuntimeFallbackTensor{runtime: owner, handle: handle, dtype: handle.DType()}
	err := checkForeignDType(t.dtype)
	if err == nil {
		t.shape, err = handle.Shape()
	}
	if err != nil {
		handle.Release()
		return nil, err
	}
	t.cleanup = runtime.AddCleanup(t, ForeignHandle.Release, handle)
	return t, nil
}

func checkForeignDType(dtype tensor.DType) error {
	switch {
	case dtype == tensor.Resource:
		return cannotCross(dtype)
	case dtype.Size() == 0:
		return status.Errorf(status.Unimplemented, "a tensor cannot hold the foreign runtime's %s elements", dtype)
	}
	return nil
}

func cannotCross(dtype tensor.DType) error {
	return status.Errorf(status.Unimplemented, "a %s cannot cross between kfrt and a foreign runtime", dtype)
}

// MoveToRuntime hands the caller's reference to t over to a runtime, even if it fails, so the caller must
// not use t again. Numbers and booleans are not copied where the runtime can use their memory; strings are.
func MoveToRuntime(to ForeignRuntime, t *tensor.Tensor) (*RuntimeFallbackTensor, error) {
	if dtype := t.DType(); dtype == tensor.Resource || dtype == tensor.Variant {
		t.Release()
		return nil, cannotCross(dtype)
	}
	handle, err := to.Import(t)
	if err != nil {
		return nil, err
	}
	return NewRuntimeFallbackTensor(to, handle)
}

// ShareWithRuntime is [MoveToRuntime], except that the caller keeps its reference, and must not write to t
// while the runtime holds it. The buffer is freed when its last holder on either side lets go.
func ShareWithRuntime(with ForeignRuntime, t *tensor.Tensor) (*RuntimeFallbackTensor, error) {
	return MoveToRuntime(with, t.Retain())
}

// DType returns the type of the elements.
func (t *RuntimeFallbackTensor) DType() tensor.DType { return t.dtype }

// Shape returns the dimensions. Do not change them.
func (t *RuntimeFallbackTensor) Shape() tensor.Shape { return t.shape }

// Handle returns the runtime's handle, which is valid until t is released. Keep t reachable meanwhile.
func (t *RuntimeFallbackTensor) Handle() ForeignHandle { return t.handle }

// Dense returns the elements as a host tensor, which may outlive t. It shares the runtime's memory where
// it can, so the caller must not write to it, and must release it: the garbage collector cannot.
func (t *RuntimeFallbackTensor) Dense() (*tensor.Tensor, error) {
	defer runtime.KeepAlive(t)
	switch {
	case t.isReleased.Load():
		return nil, status.Errorf(status.FailedPrecondition, "the foreign tensor has been released")
	case t.dtype == tensor.Variant:
		return nil, cannotCross(t.dtype)
	}
	return t.handle.Export()
}

func (t *RuntimeFallbackTensor) dense() (*tensor.Tensor, error) { return t.Dense() }

// Release frees the handle. Later calls do nothing.
func (t *RuntimeFallbackTensor) Release() {
	if !t.isReleased.Swap(true) {
		t.cleanup.Stop()
		t.handle.Release()
	}
}

// String returns the dtype, the shape and the first elements.
func (t *RuntimeFallbackTensor) String() string {
	const printedElements = 32
	dims := make([]string, len(t.shape))
	for i, dim := range t.shape {
		dims[i] = strconv.Itoa(dim)
	}
	values := "<unreadable>"
	if dense, err := t.Dense(); err == nil {
		values = dense.Summarize(printedElements)
		dense.Release()
	}
	return fmt.Sprintf("RuntimeFallbackTensor dtype = %s, shape = [%s], values = [%s]", t.dtype, strings.Join(dims, ", "), values)
}
