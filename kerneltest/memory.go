package kerneltest

import (
	"sync/atomic"

	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/tensor"
)

// junkAllocator counts its buffers, and soils them when they are lent and when they come back.
type junkAllocator struct{ lent atomic.Int64 }

func (a *junkAllocator) Allocate(bytes int) (tensor.Buffer, error) {
	a.lent.Add(1)
	memory := aligned.Bytes(max(bytes, 1))[:bytes]
	soil(memory)
	return tensor.Buffer{Bytes: memory, Owner: a, Scratch: true}, nil
}

func (a *junkAllocator) Free(buffer tensor.Buffer) {
	a.lent.Add(-1)
	soil(buffer.Bytes)
}

// copyOf returns a counted copy of t. A handle is returned as it is, because its value cannot be copied.
func (a *junkAllocator) copyOf(t *tensor.Tensor) *tensor.Tensor {
	var copied *tensor.Tensor
	switch dtype := t.DType(); {
	case dtype == tensor.String:
		copied = must(new(tensor.Pool).New(nil, dtype, t.Shape()))
	case dtype.IsPlain():
		copied = must(tensor.Wrap(dtype, must(a.Allocate(len(t.Bytes()))), t.Shape()...))
	default:
		return t.Retain()
	}
	tensor.Copy(copied, 0, t, 0, t.Len())
	return copied
}

// soil makes every float a NaN, and every signed integer -1.
func soil(memory []byte) {
	for filled := copy(memory, "\xff"); filled < len(memory); filled *= 2 {
		copy(memory[filled:], memory[:filled])
	}
}

// soilHeaders stocks a pool with used headers, because that is where small tensors keep their elements.
func soilHeaders(pool *tensor.Pool) {
	const headers, smallBytes = 16, 256
	var used [headers]*tensor.Tensor
	var unlimited tensor.Pool
	for i := range used {
		used[i] = must(unlimited.New(nil, tensor.Uint8, tensor.Shape{smallBytes}))
		soil(used[i].Bytes())
	}
	for _, t := range used {
		pool.Release(t)
	}
}
