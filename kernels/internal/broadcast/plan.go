package broadcast

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Plan maps the elements of a result to those of its operands.
type Plan struct {
	shape    tensor.Shape
	operands int
	// dims are the merged axes, innermost first. There are at least two: the columns and rows of a tile.
	dims []int
	// strides holds, for each merged axis, one stride per operand. It is 0 where the operand repeats.
	strides []int
	// spans counts the elements of each operand in the axes merged so far.
	spans []int
}

// NewPlan broadcasts shapes against each other, or fails with InvalidArgument. The plan is valid until
// Compute returns or asks for another.
func NewPlan(ctx *fallback.OpKernelContext, shapes ...tensor.Shape) (*Plan, error) {
	p := fallback.Local[Plan](ctx)
	if !p.reset(shapes) {
		names := make([]string, len(shapes))
		for i, shape := range shapes {
			names[i] = shape.String()
		}
		return nil, status.Errorf(status.InvalidArgument, "incompatible shapes: %s", strings.Join(names, " vs. "))
	}
	return p, nil
}

// Compatible reports whether two shapes can be broadcast against each other.
func Compatible(x, y tensor.Shape) bool {
	for axis := range min(len(x), len(y)) {
		if a, b := dimFromEnd(x, axis), dimFromEnd(y, axis); a != b && a != 1 && b != 1 {
			return false
		}
	}
	return true
}

func dimFromEnd(shape tensor.Shape, axis int) int {
	if axis >= len(shape) {
		return 1
	}
	return shape[len(shape)-1-axis]
}

func (p *Plan) reset(shapes []tensor.Shape) bool {
	p.operands = len(shapes)
	p.shape = p.shape[:0]
	p.dims = p.dims[:0]
	p.strides = p.strides[:0]
	p.spans = p.spans[:0]
	rank := 0
	for _, shape := range shapes {
		rank = max(rank, len(shape))
		p.spans = append(p.spans, 1)
	}
	for axis := range rank {
		size := 1
		for _, shape := range shapes {
			if dim := dimFromEnd(shape, axis); size == 1 {
				size = dim
			} else if dim != 1 && dim != size {
				return false
			}
		}
		p.shape = append(p.shape, size)
		if size != 1 {
			p.addAxis(shapes, axis, size)
		}
	}
	slices.Reverse(p.shape)
	for len(p.dims) < 2 {
		p.dims = append(p.dims, 1)
		for range shapes {
			p.strides = append(p.strides, 0)
		}
	}
	return true
}

// addAxis merges an axis into the one inside it if the same operands repeat along both.
func (p *Plan) addAxis(shapes []tensor.Shape, axis, size int) {
	last := len(p.dims) - 1
	merges := last >= 0
	for i := 0; merges && i < len(shapes); i++ {
		merges = (dimFromEnd(shapes[i], axis) == 1) == (p.stride(last, i) == 0)
	}
	if merges {
		p.dims[last] *= size
	} else {
		p.dims = append(p.dims, size)
	}
	for i, shape := range shapes {
		stride := 0
		if dimFromEnd(shape, axis) != 1 {
			stride = p.spans[i]
			p.spans[i] *= size
		}
		if !merges {
			p.strides = append(p.strides, stride)
		}
	}
}

func (p *Plan) stride(axis, operand int) int { return p.strides[axis*p.operands+operand] }

// Shape returns the shape of the result. Do not change it.
func (p *Plan) Shape() tensor.Shape { return p.shape }

// Offset returns which element of an operand goes into the result's element at position.
func (p *Plan) Offset(operand, position int) int {
	offset := 0
	for axis := 0; position > 0; axis++ {
		size := p.dims[axis]
		offset += position % size * p.stride(axis, operand)
		position /= size
	}
	return offset
}

// periodOf finds the longest axis outside a tile along which an operand repeats, after at most that many
// elements. It returns that count, and the elements of the whole axis. Without one, both are the result's length.
func (p *Plan) periodOf(operand, most int) (period, span int) {
	period, span = p.shape.Len(), p.shape.Len()
	for axis, inner := 2, p.dims[0]*p.dims[1]; axis < len(p.dims) && inner <= most; axis++ {
		if p.stride(axis, operand) == 0 && p.dims[axis] > span/period {
			period, span = inner, inner*p.dims[axis]
		}
		inner *= p.dims[axis]
	}
	return period, span
}

// tileAt measures the longest run of the result, from position up to end, that is part of one row or is
// whole rows of the two innermost axes.
func (p *Plan) tileAt(position, end int) (rows, cols int) {
	width, height := p.dims[0], p.dims[1]
	row, col := position/width, position%width
	if col > 0 || end-position < width {
		return 1, min(width-col, end-position)
	}
	return min(height-row%height, (end-position)/width), width
}
