package stateops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/tensor"
)

// keep returns a tensor equal to t that may outlive the call.
func keep(ctx *fallback.OpKernelContext, t *tensor.Tensor) (*tensor.Tensor, error) {
	kept, err := ctx.Keep(t)
	if err == nil && kept != t {
		freezeLists(t)
		freezeLists(kept)
	}
	return kept, err
}

// newLasting returns a counted tensor that may outlive the call. Its memory is the garbage collector's,
// because nothing tells a kernel when the last holder of a handle has gone.
func newLasting(ctx *fallback.OpKernelContext, dtype tensor.DType, shape tensor.Shape) (*tensor.Tensor, error) {
	pool := tensor.Pool{MaxBytes: ctx.Limits().TensorBytes}
	return pool.New(nil, dtype, shape)
}

// freezeLists is called on a tensor whose elements have been copied. If they are lists, they now have two
// holders. A reference that is never released stops them from being changed in place through t.
func freezeLists(t *tensor.Tensor) {
	if t.DType() == tensor.Variant {
		t.Retain()
	}
}
