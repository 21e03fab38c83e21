package parseops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// form is how a feature's values are laid out in outputs.
type form int

const (
	sparse form = iota
	dense
	ragged
	// padded is dense, with a first axis as long as the longest record needs.
	padded
)

// feature is one key that an op reads.
type feature struct {
	form  form
	dtype tensor.DType
	// inSequence is set for the context and the lists of a SequenceExample.
	inSequence, isList bool
	// shape is that of one dense item: of a record, of a step in a list, or of an entry along a padded axis.
	shape tensor.Shape
	// outputs holds the positions of its outputs, in the order of the op's signature.
	outputs []int
}

// absence says what a record that lacks a dense feature gives.
type absence struct {
	isAllowed bool
	// value is the default of a plain feature. A feature list has none.
	value *tensor.Tensor
}

// absenceOf checks the default of a dense or padded feature. A dense one with no elements is required.
func (f *feature) absenceOf(value *tensor.Tensor) (absence, error) {
	switch {
	case f.form == padded && value.Len() != 1:
		return absence{}, status.Errorf(status.InvalidArgument, "its padding must be one value, got shape %s", value.Shape())
	case f.form == dense && value.Len() > 0:
		return absence{true, value}, kernelkit.CheckShape(value, "its default", f.shape...)
	}
	return absence{f.form == padded, value}, nil
}

// read adds one record's values, which lie at place, to the column.
func (f *feature) read(c *column, record string, place span, mayBeAbsent bool) (err error) {
	isPresent := place != span{}
	if f.isList {
		steps := readFields(record, place)
		for step := 0; steps.nextMessage(repeatedField); step++ {
			count, _, err := c.addRow(record, steps.body)
			if err = cmp.Or(err, f.checkCount(count)); err != nil {
				return status.Annotate(err, "step %d", step)
			}
		}
		err = steps.err()
	} else {
		var count int
		count, isPresent, err = c.addRow(record, place)
		if err == nil && isPresent {
			err = f.checkCount(count)
		}
	}
	c.recordSplits = append(c.recordSplits, len(c.rowSplits)-1)
	if err == nil && !isPresent && f.form == dense && !mayBeAbsent {
		return status.Errorf(status.InvalidArgument, "it is required, but missing")
	}
	return err
}

func (f *feature) checkCount(count int) error {
	if size := f.shape.Len(); f.form == dense && count != size || f.form == padded && count%size != 0 {
		return status.Errorf(status.InvalidArgument, "its %d values do not suit the shape %s", count, f.shape)
	}
	return nil
}

// longest returns the size of the largest part that splits make.
func longest(splits []int) int {
	most := 0
	for i, end := range splits[1:] {
		most = max(most, end-splits[i])
	}
	return most
}

// emit makes the feature's outputs. batch is the shape of the records: a vector, or a scalar.
func (f *feature) emit(ctx *fallback.OpKernelContext, c *column, batch tensor.Shape, defaultValue *tensor.Tensor) error {
	outer := kernelkit.CopyShape(batch...)
	if f.isList {
		outer = append(outer, longest(c.recordSplits))
	}
	switch f.form {
	case sparse:
		return cmp.Or(f.emitIndices(ctx, c, len(batch), append(outer, longest(c.rowSplits))), emitValues(ctx, f.outputs[1], c))
	case ragged:
		return cmp.Or(emitValues(ctx, f.outputs[0], c), f.emitSplits(ctx, c, len(batch)))
	case padded:
		outer = append(outer, longest(c.rowSplits)/f.shape.Len())
	}
	out, err := ctx.AllocateOutput(f.outputs[0], append(outer, f.shape...))
	if err != nil {
		return err
	}
	if out.Len() > 0 {
		f.fillDense(out, c, defaultValue)
	}
	if len(f.outputs) == 1 {
		return nil
	}
	steps, err := kernelkit.Output[int64](ctx, f.outputs[1], batch...)
	for record := range steps {
		steps[record] = int64(c.recordSplits[record+1] - c.recordSplits[record])
	}
	return err
}

func emitValues(ctx *fallback.OpKernelContext, output int, c *column) error {
	out, err := ctx.AllocateOutput(output, tensor.Shape{c.count()})
	if err == nil {
		c.copyTo(out, 0, 0, c.count())
	}
	return err
}

// fillDense gives each record an equal share of out, and fills what its values leave with the default.
func (f *feature) fillDense(out *tensor.Tensor, c *column, defaultValue *tensor.Tensor) {
	if c.count() == out.Len() {
		c.copyTo(out, 0, 0, c.count())
		return
	}
	records := len(c.recordSplits) - 1
	share := out.Len() / records
	if share == 1 && !f.isList && c.dtype == tensor.Float32 && defaultValue.Len() == 1 {
		c.fillScalars(tensor.Flat[float32](out), tensor.Flat[float32](defaultValue)[0])
		return
	}
	for record := range records {
		first := c.rowSplits[c.recordSplits[record]]
		end := c.rowSplits[c.recordSplits[record+1]]
		c.copyTo(out, record*share, first, end)
		at, left := record*share+end-first, share-(end-first)
		if f.isList {
			strided.Clear(out, at, left)
		} else if left > 0 {
			tensor.Copy(out, at, defaultValue, 0, defaultValue.Len())
			for done := defaultValue.Len(); done < left; done *= 2 {
				tensor.Copy(out, at+done, out, at, min(done, left-done))
			}
		}
	}
}

// emitIndices makes the indices and the shape of a sparse tensor, whose axes are the batch if there is one,
// the steps if it is a list, and the values.
func (f *feature) emitIndices(ctx *fallback.OpKernelContext, c *column, batchRank int, shape tensor.Shape) error {
	indices, err := kernelkit.Output[int64](ctx, f.outputs[0], c.count(), len(shape))
	if err != nil {
		return err
	}
	if batchRank > 0 && !f.isList {
		c.fillPairs(indices)
		return kernelkit.SetInts(ctx, f.outputs[2], shape, len(shape))
	}
	indices = indices[:0]
	for record, firstRow := range c.recordSplits[:len(c.recordSplits)-1] {
		for row := firstRow; row < c.recordSplits[record+1]; row++ {
			for i := range c.rowSplits[row+1] - c.rowSplits[row] {
				if batchRank > 0 {
					indices = append(indices, int64(record))
				}
				if f.isList {
					indices = append(indices, int64(row-firstRow))
				}
				indices = append(indices, int64(i))
			}
		}
	}
	return kernelkit.SetInts(ctx, f.outputs[2], shape, len(shape))
}

// emitSplits makes the splits of a ragged tensor: those of the records, and for a list those of the steps.
// A lone record needs none of the first kind, and gets TensorFlow's placeholder.
func (f *feature) emitSplits(ctx *fallback.OpKernelContext, c *column, batchRank int) error {
	outer := c.rowSplits
	if f.isList {
		outer = c.recordSplits
		if err := kernelkit.SetInts(ctx, f.outputs[2], c.rowSplits, len(c.rowSplits)); err != nil {
			return err
		}
	}
	if batchRank == 0 && f.inSequence {
		return kernelkit.SetInts(ctx, f.outputs[1], []int{0})
	}
	if batchRank == 0 {
		outer = nil
	}
	return kernelkit.SetInts(ctx, f.outputs[1], outer, len(outer))
}
