package broadcast

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

// BlockLen is the most elements that an [Operand] reads at once. A few blocks fit in the first-level cache.
const BlockLen = 1024

// Operand reads a tensor as if it had the shape of a plan's result.
type Operand[T any] struct {
	plan  *Plan
	index int
	data  []T
	// blocks has one block per worker, one in all for a scalar, and none if nothing repeats.
	blocks   []T
	blockLen int
	// Within each span of the result, the operand repeats after period elements.
	period, span int
}

// NewOperand prepares to read t, the plan's operand number index, from that many workers at once.
func NewOperand[T any](ctx *fallback.OpKernelContext, plan *Plan, index int, t *tensor.Tensor, workers int) (Operand[T], error) {
	n := plan.shape.Len()
	o := Operand[T]{plan: plan, index: index, data: tensor.Flat[T](t), blockLen: min(n, BlockLen)}
	if t.Len() == n {
		return o, nil
	}
	if t.Len() == 1 {
		workers = 1
	}
	blocks, err := ctx.AllocateTemp(t.DType(), tensor.Shape{workers, o.blockLen})
	if err != nil {
		return o, err
	}
	o.blocks = tensor.Flat[T](blocks)
	if t.Len() == 1 {
		kernelkit.Fill(o.blocks, o.data[0])
	}
	o.period, o.span = plan.periodOf(index, BlockLen/2)
	return o, nil
}

// Read returns the elements from lo up to hi, at most [BlockLen] of them. They are read-only, and valid
// until the worker's next Read.
func (o *Operand[T]) Read(worker, lo, hi int) []T {
	switch {
	case len(o.blocks) == 0:
		return o.data[lo:hi]
	case len(o.data) == 1:
		return o.blocks[:hi-lo]
	}
	block := o.blocks[worker*o.blockLen:][:hi-lo]
	for position := lo; position < hi; {
		part := block[position-lo:][:min(hi-position, o.span-position%o.span)]
		once := min(o.period, len(part))
		o.spell(part[:once], position)
		kernelkit.Repeat(part, once)
		position += len(part)
	}
	return block
}

// spell fills a block with the elements from lo on.
func (o *Operand[T]) spell(block []T, lo int) {
	hi := lo + len(block)
	colStride := o.plan.stride(0, o.index)
	rowStride := o.plan.stride(1, o.index)
	for position := lo; position < hi; {
		rows, cols := o.plan.tileAt(position, hi)
		tile := block[position-lo:][:rows*cols]
		source := o.data[o.plan.Offset(o.index, position):]
		switch {
		case colStride == 0 && rowStride == 0:
			kernelkit.Fill(tile, source[0])
		case colStride == 0:
			for row, value := range source[:rows] {
				kernelkit.Fill(tile[row*cols:][:cols], value)
			}
		case rowStride == 0:
			kernelkit.Repeat(tile, copy(tile, source[:cols]))
		default:
			copy(tile, source)
		}
		position += len(tile)
	}
}
