package toolkit

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxViewRank keeps a view on the stack.
const maxViewRank = 8

// View is a way to walk some elements of a tensor, of rank 8 at most. Its methods return another view, and move
// nothing. A view never leaves its tensor: a method that is asked to gives a view that holds an InvalidArgument
// error, which [Copy] returns. So arguments that come from a model need no checks of their own.
type View struct {
	tensor       *tensor.Tensor
	rank, offset int
	sizes, steps [maxViewRank]int
	err          error
}

// ViewOf returns the view of a whole tensor.
func ViewOf(t *tensor.Tensor) View {
	v := View{tensor: t, rank: t.Rank()}
	if v.rank > maxViewRank {
		return v.fail("a view cannot have rank %d", v.rank)
	}
	step := 1
	for axis := v.rank - 1; axis >= 0; axis-- {
		v.sizes[axis] = t.Dim(axis)
		v.steps[axis] = step
		step *= t.Dim(axis)
	}
	return v
}

func (v View) fail(format string, args ...any) View {
	return View{err: cmp.Or(v.err, status.Errorf(status.InvalidArgument, format, args...))}
}

// Shape returns the view's sizes, or its error.
func (v *View) Shape() (tensor.Shape, error) { return v.sizes[:v.rank:v.rank], v.err }

// Slice keeps the positions from lo up to hi along an axis.
func (v View) Slice(axis, lo, hi int) View {
	if axis < 0 || axis >= v.rank || lo < 0 || lo > hi || hi > v.sizes[axis] {
		return v.fail("cannot take %d:%d along axis %d of shape %s", lo, hi, axis, v.shapeText())
	}
	v.offset += lo * v.steps[axis]
	v.sizes[axis] = hi - lo
	return v
}

// Stride keeps every nth position along an axis, from the first on. If n is negative, it goes backward from
// the last.
func (v View) Stride(axis, n int) View {
	if axis < 0 || axis >= v.rank || n == 0 {
		return v.fail("cannot step by %d along axis %d of shape %s", n, axis, v.shapeText())
	}
	size := v.sizes[axis]
	if size == 0 {
		return v
	}
	n = max(-size, min(n, size))
	if n < 0 {
		v.offset += (size - 1) * v.steps[axis]
	}
	v.sizes[axis] = (size-1)/max(n, -n) + 1
	v.steps[axis] *= n
	return v
}

// Transpose makes axis i the one that was order[i].
func (v View) Transpose(order ...int) View {
	moved := v
	seen := 0
	for i, axis := range order {
		if len(order) == v.rank && axis >= 0 && axis < v.rank {
			moved.sizes[i], moved.steps[i] = v.sizes[axis], v.steps[axis]
			seen |= 1 << axis
		}
	}
	if len(order) != v.rank || seen != 1<<v.rank-1 {
		return v.fail("%s is no order of the axes of shape %s", tensor.Shape(order).String(), v.shapeText())
	}
	return moved
}

func (v View) shapeText() string { return tensor.Shape(v.sizes[:v.rank]).String() }

// Copy sets the elements of dst to those of src, which broadcasts to its shape, on the host's threads. They
// have one dtype, any dtype. dst is an output or a temporary, and shares no element with src.
func Copy(ctx *fallback.OpKernelContext, dst, src View) error {
	if err := cmp.Or(dst.err, src.err); err != nil {
		return err
	}
	fits := dst.tensor.DType() == src.tensor.DType() && src.rank <= dst.rank
	axes := strided.NewAxes()
	for axis, size := range dst.sizes[:dst.rank] {
		loop := strided.Axis{Size: size, DstStep: dst.steps[axis]}
		if from := axis - (dst.rank - src.rank); from >= 0 && src.sizes[from] != 1 {
			fits = fits && src.sizes[from] == size
			loop.SrcStep = src.steps[from]
		}
		axes = append(axes, loop)
	}
	if !fits {
		return status.Errorf(status.InvalidArgument, "cannot copy %s%s into %s%s",
			src.tensor.DType(), src.shapeText(), dst.tensor.DType(), dst.shapeText())
	}
	return strided.Copy(ctx, dst.tensor, dst.offset, src.tensor, src.offset, axes...)
}
