package kerneltest

import (
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/tensor"
)

// copyOf returns a counted copy of t. A handle is returned as it is, because its value cannot be copied.
func copyOf(memory tensor.Allocator, t *tensor.Tensor) *tensor.Tensor {
	var copied *tensor.Tensor
	switch dtype := t.DType(); {
	case dtype == tensor.String:
		copied = must(new(tensor.Pool).New(nil, dtype, t.Shape()))
	case dtype.IsPlain():
		copied = must(tensor.Wrap(dtype, must(memory.Allocate(len(t.Bytes()))), t.Shape()...))
	default:
		return t.Retain()
	}
	tensor.Copy(copied, 0, t, 0, t.Len())
	return copied
}

// soilHeaders stocks a pool with used headers, because that is where small tensors keep their elements.
func soilHeaders(pool *tensor.Pool) {
	const headers, smallBytes = 16, 256
	var used [headers]*tensor.Tensor
	var unlimited tensor.Pool
	for i := range used {
		used[i] = must(unlimited.New(nil, tensor.Uint8, tensor.Shape{smallBytes}))
		conformance.Soil(used[i].Bytes())
	}
	for _, t := range used {
		pool.Release(t)
	}
}
