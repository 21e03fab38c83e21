package strided

import (
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Axis is one loop of a copy. Steps are in elements, and may be zero or negative.
type Axis struct{ Size, DstStep, SrcStep int }

// Run is the axis of n neighbouring elements.
func Run(n int) Axis { return Axis{Size: n, DstStep: 1, SrcStep: 1} }

// NewAxes returns an empty list. It is inlined, so a short list stays on the caller's stack.
func NewAxes() []Axis { return make([]Axis, 0, kernelkit.StackRank) }

// AppendAxes appends the axes that copy a whole tensor of shape src into a corner of one of shape dst.
func AppendAxes(axes []Axis, dst, src tensor.Shape) []Axis {
	first := len(axes)
	for _, size := range src {
		axes = append(axes, Axis{Size: size})
	}
	dstStep, srcStep := 1, 1
	for i := len(src) - 1; i >= 0; i-- {
		axes[first+i].DstStep, axes[first+i].SrcStep = dstStep, srcStep
		dstStep *= dst[i]
		srcStep *= src[i]
	}
	return axes
}

// AppendSizes appends the size of each axis.
func AppendSizes(shape tensor.Shape, axes []Axis) tensor.Shape {
	for _, axis := range axes {
		shape = append(shape, axis.Size)
	}
	return shape
}

// Broadcast sets the source steps that stretch a tensor of the given shape over axes.
func Broadcast(axes []Axis, shape tensor.Shape) error {
	missing := len(axes) - len(shape)
	fits, step := missing >= 0, 1
	for i := len(axes) - 1; i >= 0 && fits; i-- {
		axes[i].SrcStep = 0
		if i >= missing && shape[i-missing] != 1 {
			fits, axes[i].SrcStep = shape[i-missing] == axes[i].Size, step
			step *= axes[i].Size
		}
	}
	if !fits {
		return status.Errorf(status.InvalidArgument, "cannot broadcast shape %s to %s", shape.String(), AppendSizes(nil, axes))
	}
	return nil
}

// Invert turns the axes of a copy into those of the copy back.
func Invert(axes []Axis) {
	for i, axis := range axes {
		axes[i].DstStep, axes[i].SrcStep = axis.SrcStep, axis.DstStep
	}
}

// Pack gives the axes the steps of a dense destination, and reports whether the source has them too.
func Pack(axes []Axis) (isContiguous bool) {
	isContiguous = true
	step := 1
	for i := len(axes) - 1; i >= 0; i-- {
		axis := &axes[i]
		axis.DstStep = step
		isContiguous = isContiguous && (axis.SrcStep == step || axis.Size == 1)
		step *= axis.Size
	}
	return isContiguous
}

// coalesce appends the fewest axes that visit the same elements in the same order, and counts the elements.
func coalesce(merged, axes []Axis) ([]Axis, int) {
	count := 1
	for _, axis := range axes {
		count *= axis.Size
		last := len(merged) - 1
		switch {
		case axis.Size == 1:
		case last >= 0 && merged[last].DstStep == axis.DstStep*axis.Size && merged[last].SrcStep == axis.SrcStep*axis.Size:
			axis.Size *= merged[last].Size
			merged[last] = axis
		default:
			merged = append(merged, axis)
		}
	}
	return merged, count
}
