package strided

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/tensor"
)

// Selection names rows of a source that is [Batches, Groups, Height, Width].
type Selection struct {
	// Rows holds an equally long list for each batch, which applies to all its groups. A negative row
	// reads as zeros.
	Rows                           []int
	Batches, Groups, Height, Width int
}

// Gather fills dst with the selected rows of src, in order.
func Gather(ctx *fallback.OpKernelContext, dst, src *tensor.Tensor, selection Selection) error {
	if dst.Len() == 0 {
		return nil
	}
	cost := costPerRow + float64(selection.Width*src.DType().Size())*costPerByte
	return fallback.Parallel(ctx, len(selection.Rows)*selection.Groups, cost, gatherJob{dst, src, selection})
}

// GatherRows fills dst with the listed rows of src, which are width elements long.
func GatherRows(ctx *fallback.OpKernelContext, dst, src *tensor.Tensor, rows []int, width int) error {
	return Gather(ctx, dst, src, Selection{Rows: rows, Batches: 1, Groups: 1, Width: width})
}

// touchedRows is how many rows of a table are asked for at once.
const touchedRows = 64

type gatherJob struct {
	dst, src *tensor.Tensor
	Selection
}

func (j gatherJob) Run(_, lo, hi int) {
	switch layoutOf(j.src) {
	case bits8:
		gatherRows[uint8](&j, lo, hi)
	case bits16:
		gatherRows[uint16](&j, lo, hi)
	case bits32:
		gatherRows[uint32](&j, lo, hi)
	case bits64:
		gatherRows[uint64](&j, lo, hi)
	case bits128:
		gatherRows[complex128](&j, lo, hi)
	case text:
		gatherRows[string](&j, lo, hi)
	case handle:
		gatherRows[any](&j, lo, hi)
	}
}

func gatherRows[T any](j *gatherJob, lo, hi int) {
	dst, src := tensor.Flat[T](j.dst), tensor.Flat[T](j.src)
	listLen, width := len(j.Rows)/j.Batches, j.Width
	for group, first := lo/listLen, lo%listLen; lo < hi; group, first = group+1, 0 {
		rows := j.Rows[group/j.Groups*listLen:][first:min(listLen, first+hi-lo)]
		out, table := dst[lo*width:], src[group*j.Height*width:]
		lo += len(rows)
		if width == 1 {
			gatherElements(out[:len(rows)], table, rows)
			continue
		}
		for i, row := range rows {
			if i%touchedRows == 0 && j.Groups*j.Batches == 1 {
				Touch(j.src.Bytes(), rows[i:min(i+touchedRows, len(rows))], width*j.src.DType().Size())
			}
			if row < 0 {
				clear(out[:width])
			} else {
				copy(out[:width], table[row*width:])
			}
			out = out[width:]
		}
	}
}

func gatherElements[T any](dst, src []T, indices []int) {
	for i, index := range indices {
		var value T
		if index >= 0 {
			value = src[index]
		}
		dst[i] = value
	}
}

// Scatter writes the rows of src, which are width elements long, to the listed rows of dst. A later row
// wins, and a negative one is skipped. A source of one element is broadcast.
func Scatter(dst, src *tensor.Tensor, rows []int, width int) {
	switch layoutOf(src) {
	case bits8:
		scatterRows[uint8](dst, src, rows, width)
	case bits16:
		scatterRows[uint16](dst, src, rows, width)
	case bits32:
		scatterRows[uint32](dst, src, rows, width)
	case bits64:
		scatterRows[uint64](dst, src, rows, width)
	case bits128:
		scatterRows[complex128](dst, src, rows, width)
	case text:
		scatterRows[string](dst, src, rows, width)
	case handle:
		scatterRows[any](dst, src, rows, width)
	}
}

func scatterRows[T any](dstTensor, srcTensor *tensor.Tensor, rows []int, width int) {
	dst := tensor.Flat[T](dstTensor)
	src := tensor.Flat[T](srcTensor)
	last := len(src) - 1
	for i, row := range rows {
		switch {
		case row < 0:
		case width == 1:
			dst[row] = src[min(i, last)]
		case last == 0:
			FillSlice(dst[row*width:][:width], src[0])
		default:
			copy(dst[row*width:][:width], src[i*width:])
		}
	}
}
