package strided

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// maxOuterAxes is how many axes a job holds beside its block. Any more are looped over serially.
	maxOuterAxes = 4
	// smallRunBytes is the size below which planning would cost more than the copy.
	smallRunBytes = 16 << 10
	// fewRows is the count below which threads share out the columns instead.
	fewRows = 16

	// Rough nanoseconds, for deciding how to share out the work.
	costPerByte    = 0.05
	costPerElement = 0.6
	costPerRow     = 3
)

// Copy moves elements from src, starting at from, to dst, starting at to, along axes, outermost first.
// The tensors have one dtype. They may be the same tensor, if no element is both read and written.
func Copy(ctx *fallback.OpKernelContext, dst *tensor.Tensor, to int, src *tensor.Tensor, from int, axes ...Axis) error {
	merged, count := coalesce(NewAxes(), axes)
	isRun := len(merged) == 0 || len(merged) == 1 && merged[0] == Run(count)
	switch {
	case count == 0:
		return nil
	case isRun && count*src.DType().Size() <= smallRunBytes:
		tensor.Copy(dst, to, src, from, count)
		return nil
	case len(merged) > maxOuterAxes+2:
		first := merged[0]
		for i := range first.Size {
			if err := Copy(ctx, dst, to+i*first.DstStep, src, from+i*first.SrcStep, merged[1:]...); err != nil {
				return err
			}
		}
		return nil
	}
	job := copyJob{dst: dst, src: src, to: to, from: from}
	job.arrange(merged)
	cost := float64(src.DType().Size()) * costPerByte
	if !job.block.hasDenseRows() {
		cost += costPerElement
	}
	if job.block.isTransposition() && src.DType().Size() == 4 {
		job.block.table = simd.For(ctx.Host().ISA())
	}
	columns := job.block.columns.Size
	job.rowCount = count / columns
	job.sharesColumns = job.rowCount < fewRows
	if job.sharesColumns {
		return fallback.Parallel(ctx, columns, cost*float64(job.rowCount), job)
	}
	return fallback.Parallel(ctx, job.rowCount, cost*float64(columns)+costPerRow, job)
}

// Output makes output i, of the given shape, from the elements of src along axes. It is a view if they lie
// next to each other, and otherwise a copy. It sets the destination steps of axes itself.
func Output(ctx *fallback.OpKernelContext, i int, shape tensor.Shape, src *tensor.Tensor, from int, axes ...Axis) error {
	if Pack(axes) && shape.Len() > 0 {
		return ctx.SetOutputView(i, src, from, shape)
	}
	out, err := ctx.AllocateOutput(i, shape)
	if err != nil || out.Len() == 0 {
		return err
	}
	return Copy(ctx, out, 0, src, from, axes...)
}

// Fill sets every element of dst to the first element of value.
func Fill(ctx *fallback.OpKernelContext, dst, value *tensor.Tensor) error {
	return Copy(ctx, dst, 0, value, 0, Axis{Size: dst.Len(), DstStep: 1})
}

// Clear zeroes n elements of t, starting at from.
func Clear(t *tensor.Tensor, from, n int) {
	switch dtype := t.DType(); dtype {
	case tensor.String:
		clear(tensor.Flat[string](t)[from : from+n])
	case tensor.Resource, tensor.Variant:
		clear(tensor.Flat[any](t)[from : from+n])
	default:
		clear(t.Bytes()[from*dtype.Size() : (from+n)*dtype.Size()])
	}
}

// Zeros allocates output i, full of zeros or empty strings.
func Zeros(ctx *fallback.OpKernelContext, i int, shape tensor.Shape) (*tensor.Tensor, error) {
	out, err := ctx.AllocateOutput(i, shape)
	if err == nil {
		clear(out.Bytes())
	}
	return out, err
}

// WritableCopy makes an output that equals an input and may be written to: the input itself, if nobody
// else holds it.
func WritableCopy(ctx *fallback.OpKernelContext, input, output int) (*tensor.Tensor, error) {
	source := ctx.Input(input)
	if out := ctx.ForwardInputToOutput(input, output, source.Shape()); out != nil {
		return out, nil
	}
	out, err := ctx.AllocateOutput(output, source.Shape())
	if err != nil {
		return nil, err
	}
	return out, Copy(ctx, out, 0, source, 0, Run(source.Len()))
}

// copyJob's items are the rows of all its blocks, or else the columns of every row.
type copyJob struct {
	dst, src      *tensor.Tensor
	to, from      int
	outer         [maxOuterAxes]Axis // innermost first
	outerCount    int
	block         block
	rowCount      int
	sharesColumns bool
}

// arrange picks the block. Where the columns jump through the source, the rows are the axis along which the
// source is dense, so that both sides use whole cache lines.
func (j *copyJob) arrange(axes []Axis) {
	last := len(axes) - 1
	j.block = block{rows: Axis{Size: 1}, columns: axes[last]}
	rows := last - 1
	for i, axis := range axes[:last] {
		if axis.SrcStep == 1 && axes[last].SrcStep > 1 {
			rows = i
		}
	}
	for i := last - 1; i >= 0; i-- {
		if i == rows {
			j.block.rows = axes[i]
		} else {
			j.outer[j.outerCount] = axes[i]
			j.outerCount++
		}
	}
}

func (j copyJob) Run(_, lo, hi int) {
	if j.sharesColumns {
		columns := &j.block.columns
		j.to += lo * columns.DstStep
		j.from += lo * columns.SrcStep
		columns.Size = hi - lo
		lo, hi = 0, j.rowCount
	}
	switch layoutOf(j.src) {
	case bits8:
		copyRows[uint8](&j, lo, hi)
	case bits16:
		copyRows[uint16](&j, lo, hi)
	case bits32:
		copyRows[float32](&j, lo, hi)
	case bits64:
		copyRows[uint64](&j, lo, hi)
	case bits128:
		copyRows[complex128](&j, lo, hi)
	case text:
		copyRows[string](&j, lo, hi)
	case handle:
		copyRows[any](&j, lo, hi)
	}
}

func copyRows[T any](j *copyJob, lo, hi int) {
	dst, src := tensor.Flat[T](j.dst), tensor.Flat[T](j.src)
	outer, rows := j.outer[:j.outerCount], j.block.rows
	to, from, row := j.to, j.from, 0
	var position [maxOuterAxes]int
	if lo > 0 {
		rest := lo / rows.Size
		row = lo % rows.Size
		for i, axis := range outer {
			rest, position[i] = rest/axis.Size, rest%axis.Size
			to += position[i] * axis.DstStep
			from += position[i] * axis.SrcStep
		}
	}
	part := j.block
	for ; lo < hi; lo, row = lo+part.rows.Size, 0 {
		part.rows.Size = min(rows.Size-row, hi-lo)
		copyBlock(dst, to+row*rows.DstStep, src, from+row*rows.SrcStep, &part)
		for i, axis := range outer {
			to, from = to+axis.DstStep, from+axis.SrcStep
			position[i]++
			if position[i] < axis.Size {
				break
			}
			position[i] = 0
			to -= axis.Size * axis.DstStep
			from -= axis.Size * axis.SrcStep
		}
	}
}
