package fallback

import (
	"unsafe"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/tensor"
)

// ParallelFor runs body over the items from 0 up to n, in chunks, on the host's threads. cost is roughly
// the nanoseconds that one item takes. Return its error, which is a cancellation or a panic of body.
// The closure is a heap allocation, which [Parallel] avoids.
func (ctx *OpKernelContext) ParallelFor(n int, cost float64, body func(lo, hi int)) error {
	return Parallel(ctx, n, cost, rangeFunc(body))
}

type rangeFunc func(lo, hi int)

func (f rangeFunc) Run(_, lo, hi int) { f(lo, hi) }

// Parallel is [OpKernelContext.ParallelFor] without allocation: job is a struct, passed by value, that holds
// what a closure would have captured.
func Parallel[J hostctx.Job](ctx *OpKernelContext, n int, cost float64, job J) error {
	if n <= 0 {
		return nil
	}
	if ctx.frame.Host.IsOneChunk(n, cost) {
		job.Run(0, 0, n)
		return nil
	}
	shared := Local[sharedJob[J]](ctx)
	shared.job = job
	err := ctx.frame.Loop.Run(ctx.frame.Call, ctx.frame.Host, n, cost, shared)
	*shared = sharedJob[J]{}
	return err
}

type sharedJob[J hostctx.Job] struct{ job J }

func (s *sharedJob[J]) Run(worker, lo, hi int) { s.job.Run(worker, lo, hi) }

// Local returns a T on the heap that is the kernel's alone until Compute returns. It is reused: it holds
// whatever the last kernel to ask for a T left in it.
func Local[T any](ctx *OpKernelContext) *T {
	key := (*T)(nil)
	local, ok := ctx.frame.Locals[key].(*T)
	if !ok {
		local = new(T)
		ctx.frame.Locals[key] = local
	}
	return local
}

// Scratch returns n unspecified values that last until Compute returns. It counts against the limits.
func Scratch[T tensor.Number | int | bool | tensor.F16 | tensor.BF16](ctx *OpKernelContext, n int) ([]T, error) {
	var element T
	t, err := ctx.AllocateTemp(tensor.Uint8, tensor.Shape{n, int(unsafe.Sizeof(element))})
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(t.Bytes()))), n), nil
}
