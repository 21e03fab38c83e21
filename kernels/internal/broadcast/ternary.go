package broadcast

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

// Ternary is the kernel of an operator that takes an F and two T, and gives a T.
type Ternary[F, T any] struct {
	// Vectors works on slices of equal length, and must allow dst to be one of them.
	Vectors func(dst []T, first []F, second, third []T)
	// Cost is roughly the nanoseconds that one element takes.
	Cost float64
}

// Compute makes output 0 from the three inputs, in place if it can.
func (t *Ternary[F, T]) Compute(ctx *fallback.OpKernelContext) error {
	return t.ComputeAs(ctx, ctx.Input(0).Shape())
}

// ComputeAs is Compute with input 0 read as if it had firstShape.
func (t *Ternary[F, T]) ComputeAs(ctx *fallback.OpKernelContext, firstShape tensor.Shape) error {
	first := ctx.Input(0)
	second := ctx.Input(1)
	third := ctx.Input(2)
	if firstShape.Equal(second.Shape()) && firstShape.Equal(third.Shape()) && ctx.Host().IsOneChunk(first.Len(), t.Cost) {
		out, err := ctx.ForwardOrAllocateOutput(0, firstShape, 0, 1, 2)
		if err == nil {
			t.Vectors(tensor.Flat[T](out), tensor.Flat[F](first), tensor.Flat[T](second), tensor.Flat[T](third))
		}
		return err
	}
	plan, err := NewPlan(ctx, firstShape, second.Shape(), third.Shape())
	if err != nil {
		return err
	}
	out, err := ctx.ForwardOrAllocateOutput(0, plan.Shape(), 0, 1, 2)
	if err != nil || out.Len() == 0 {
		return err
	}
	job := ternaryJob[F, T]{loop: t.Vectors, dst: tensor.Flat[T](out)}
	workers := kernelkit.Workers(ctx, out.Len(), t.Cost)
	if job.first, err = NewOperand[F](ctx, plan, 0, first, workers); err != nil {
		return err
	}
	if job.second, err = NewOperand[T](ctx, plan, 1, second, workers); err != nil {
		return err
	}
	if job.third, err = NewOperand[T](ctx, plan, 2, third, workers); err != nil {
		return err
	}
	return fallback.Parallel(ctx, out.Len(), t.Cost, job)
}

type ternaryJob[F, T any] struct {
	loop          func(dst []T, first []F, second, third []T)
	dst           []T
	first         Operand[F]
	second, third Operand[T]
}

func (j ternaryJob[F, T]) Run(worker, lo, hi int) {
	for ; lo < hi; lo += BlockLen {
		end := min(hi, lo+BlockLen)
		j.loop(j.dst[lo:end], j.first.Read(worker, lo, end), j.second.Read(worker, lo, end), j.third.Read(worker, lo, end))
	}
}
