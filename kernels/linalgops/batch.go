package linalgops

import (
	"sync/atomic"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const typeAttr = "T: {double, float, half, complex64, complex128}"

// define registers an op with its kernels for real and for complex matrices.
func define(name string, signature func(*opmeta.Builder) *opmeta.Builder, ofReals, ofComplexes fallback.Factory) {
	opmeta.Register(signature(opmeta.Op(name)))
	fallback.RegisterKernel(name, ofReals, fallback.TypeConstraint("T", tensor.Float32, tensor.Float64))
	fallback.RegisterKernel(name, ofComplexes, fallback.TypeConstraint("T", kernelkit.Complexes...))
	fallback.RegisterKernel(name, kernelkit.ViaFloat32, fallback.TypeConstraint("T", tensor.Float16))
}

// batch is the matrices of an op's first input.
type batch struct {
	ctx *fallback.OpKernelContext
	// shape leaves out the matrices' own axes.
	shape      tensor.Shape
	rows, cols int
	// err is the first failure. After it, the methods do nothing.
	err error
}

func newBatch(ctx *fallback.OpKernelContext) *batch {
	input := ctx.Input(0)
	if err := kernelkit.CheckMinRank(input, "the input", 2); err != nil {
		return &batch{err: err}
	}
	return &batch{ctx: ctx, shape: input.Shape()[:input.Rank()-2], rows: input.Dim(-2), cols: input.Dim(-1)}
}

func newSquareBatch(ctx *fallback.OpKernelContext) *batch {
	b := newBatch(ctx)
	if b.rows != b.cols {
		b.err = status.Errorf(status.InvalidArgument, "the matrices must be square, got shape %s", ctx.Input(0).Shape())
	}
	return b
}

// output allocates output i, with these dimensions for each matrix.
func (b *batch) output(i int, dims ...int) (out *tensor.Tensor) {
	if b.err == nil {
		out, b.err = b.ctx.AllocateOutput(i, append(kernelkit.CopyShape(b.shape...), dims...))
	}
	return out
}

// unusedOutput makes output i empty.
func (b *batch) unusedOutput(i int) {
	if b.err == nil {
		_, b.err = b.ctx.AllocateOutput(i, tensor.Shape{0})
	}
}

// forEach runs body for each matrix, unless there is nothing to put in the output that it fills.
func (b *batch) forEach(filled *tensor.Tensor, body func(index int) error) error {
	if b.err != nil || filled.Len() == 0 {
		return b.err
	}
	const overhead = 300
	cost := overhead + float64(b.rows)*float64(b.cols)*float64(min(b.rows, b.cols))
	var failure atomic.Pointer[error]
	err := b.ctx.ParallelFor(b.shape.Len(), cost, func(lo, hi int) {
		for index := lo; index < hi; index++ {
			if err := body(index); err != nil {
				failure.CompareAndSwap(nil, &err)
				return
			}
		}
	})
	if first := failure.Load(); first != nil {
		return *first
	}
	return err
}
