package broadcast

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// minRowLen is the length from which a row is worth a call of its own.
	minRowLen = 16
	// maxShortRows is how many shorter rows still cost less than making a plan.
	maxShortRows = 16
	// ShortLen is the length up to which a Go loop is done before a vectorised one has started.
	ShortLen = 8
)

// Binary is the kernel of an operator that takes two T and gives an R. Every loop must allow dst to be one
// of its operands.
type Binary[T, R any] struct {
	// Vectors computes dst[i] = x[i] op y[i].
	Vectors func(dst []R, x, y []T)
	// The other forms are optional, and mean what they do in simd.Binary.
	VectorScalar         func(dst []R, x []T, y T)
	ScalarVector         func(dst []R, x T, y []T)
	MatrixRow, RowMatrix func(dst []R, x, y []T)
	// Short, if set, stands in for them all up to [ShortLen] elements. It is like Vectors.
	Short func(dst []R, x, y []T)
	// Cost is roughly the nanoseconds that one element takes.
	Cost float64
}

// Compute makes output 0 from inputs 0 and 1, in place if it can.
func (b *Binary[T, R]) Compute(ctx *fallback.OpKernelContext) error {
	x, y := ctx.Input(0), ctx.Input(1)
	if x.Len() > ShortLen || y.Rank() > 0 && !x.Shape().Equal(y.Shape()) {
		return b.ComputeAs(ctx, y.Shape())
	}
	// Counters, conditions and shape arithmetic come this way, where every call and check shows.
	out, err := ctx.ForwardOrAllocateOutput(0, x.Shape(), 0, 1)
	if err != nil {
		return err
	}
	loop := b.Short
	if loop == nil {
		loop = b.Vectors
	}
	dst := tensor.Flat[R](out)
	left := tensor.Flat[T](x)
	right := tensor.Flat[T](y)
	if len(left) == len(right) {
		loop(dst, left, right)
		return nil
	}
	for i := range dst {
		loop(dst[i:i+1], left[i:i+1], right)
	}
	return nil
}

// ComputeAs is Compute with input 1 read as if it had yShape.
func (b *Binary[T, R]) ComputeAs(ctx *fallback.OpKernelContext, yShape tensor.Shape) error {
	xShape := ctx.Input(0).Shape()
	x := tensor.Flat[T](ctx.Input(0))
	y := tensor.Flat[T](ctx.Input(1))
	shape := xShape
	switch {
	case IsRowOf(yShape, xShape) && b.needsNoPlan(ctx, len(x), len(y), b.VectorScalar != nil):
	case IsRowOf(xShape, yShape) && b.needsNoPlan(ctx, len(y), len(x), b.ScalarVector != nil):
		shape = yShape
	default:
		return b.computePlanned(ctx, yShape)
	}
	out, err := ctx.ForwardOrAllocateOutput(0, shape, 0, 1)
	if err != nil {
		return err
	}
	if dst := tensor.Flat[R](out); len(x) == len(y) {
		b.Vectors(dst, x, y)
	} else if len(dst) > 0 {
		b.runRows(dst, x, y)
	}
	return nil
}

// IsRowOf reports whether broadcasting row to whole just lays copies of it end to end.
func IsRowOf(row, whole tensor.Shape) bool {
	if len(row) > len(whole) {
		return false
	}
	whole = whole[len(whole)-len(row):]
	leading := true
	for i, dim := range row {
		leading = leading && dim == 1
		if !leading && dim != whole[i] {
			return false
		}
	}
	return true
}

func (b *Binary[T, R]) needsNoPlan(ctx *fallback.OpKernelContext, n, rowLen int, hasScalarForm bool) bool {
	return (n <= rowLen*maxShortRows || rowLen >= minRowLen || rowLen == 1 && hasScalarForm) && ctx.Host().IsOneChunk(n, b.Cost)
}

// runRows handles one operand as long as dst and another that repeats.
func (b *Binary[T, R]) runRows(dst []R, x, y []T) {
	switch {
	case len(y) == 1 && b.VectorScalar != nil:
		b.VectorScalar(dst, x, y[0])
	case len(x) == 1 && b.ScalarVector != nil:
		b.ScalarVector(dst, x[0], y)
	case len(y) < len(x) && b.MatrixRow != nil:
		b.MatrixRow(dst, x, y)
	case len(x) < len(y) && b.RowMatrix != nil:
		b.RowMatrix(dst, x, y)
	case len(y) < len(x):
		for i := 0; i < len(dst); i += len(y) {
			b.Vectors(dst[i:i+len(y)], x[i:i+len(y)], y)
		}
	default:
		for i := 0; i < len(dst); i += len(x) {
			b.Vectors(dst[i:i+len(x)], x, y[i:i+len(x)])
		}
	}
}

func (b *Binary[T, R]) computePlanned(ctx *fallback.OpKernelContext, yShape tensor.Shape) error {
	x, y := ctx.Input(0), ctx.Input(1)
	plan, err := NewPlan(ctx, x.Shape(), yShape)
	if err != nil {
		return err
	}
	out, err := ctx.ForwardOrAllocateOutput(0, plan.Shape(), 0, 1)
	if err != nil || out.Len() == 0 {
		return err
	}
	dst := tensor.Flat[R](out)
	if plan.dims[0] >= minRowLen && (plan.stride(0, 0) != 0 || b.ScalarVector != nil) && (plan.stride(0, 1) != 0 || b.VectorScalar != nil) {
		return fallback.Parallel(ctx, len(dst), b.Cost, tileJob[T, R]{b, plan, dst, tensor.Flat[T](x), tensor.Flat[T](y)})
	}
	job := blockJob[T, R]{loop: b.Vectors, dst: dst}
	cost := b.Cost + expandCost
	workers := kernelkit.Workers(ctx, len(dst), cost)
	if job.x, err = NewOperand[T](ctx, plan, 0, x, workers); err != nil {
		return err
	}
	if job.y, err = NewOperand[T](ctx, plan, 1, y, workers); err != nil {
		return err
	}
	return fallback.Parallel(ctx, len(dst), cost, job)
}

// expandCost is roughly the nanoseconds that an [Operand] spends on an element of a short row.
const expandCost = 0.2

// tileJob runs the loops on the operands' own memory.
type tileJob[T, R any] struct {
	loops *Binary[T, R]
	plan  *Plan
	dst   []R
	x, y  []T
}

func (j tileJob[T, R]) Run(_, lo, hi int) {
	xRowStride := j.plan.stride(1, 0)
	yRowStride := j.plan.stride(1, 1)
	for lo < hi {
		rows, cols := j.plan.tileAt(lo, hi)
		dst := j.dst[lo:][:rows*cols]
		x := j.x[j.plan.Offset(0, lo):]
		y := j.y[j.plan.Offset(1, lo):]
		switch {
		case j.plan.stride(0, 0) == 0:
			for row := range rows {
				j.loops.ScalarVector(dst[row*cols:][:cols], x[row*xRowStride], y[row*yRowStride:][:cols])
			}
		case j.plan.stride(0, 1) == 0:
			for row := range rows {
				j.loops.VectorScalar(dst[row*cols:][:cols], x[row*xRowStride:][:cols], y[row*yRowStride])
			}
		case rows == 1:
			j.loops.Vectors(dst, x[:cols], y[:cols])
		case yRowStride == 0:
			j.loops.runRows(dst, x[:len(dst)], y[:cols])
		default:
			j.loops.runRows(dst, x[:cols], y[:len(dst)])
		}
		lo += len(dst)
	}
}

// blockJob runs the plain loop on operands that are spelled out.
type blockJob[T, R any] struct {
	loop func(dst []R, x, y []T)
	dst  []R
	x, y Operand[T]
}

func (j blockJob[T, R]) Run(worker, lo, hi int) {
	for ; lo < hi; lo += BlockLen {
		end := min(hi, lo+BlockLen)
		j.loop(j.dst[lo:end], j.x.Read(worker, lo, end), j.y.Read(worker, lo, end))
	}
}
