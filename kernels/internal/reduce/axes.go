package reduce

import (
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Axes is a set of axes. The zero value is empty.
type Axes struct {
	bits [(tensor.MaxRank + 63) / 64]uint64
}

// ParseAxes reads the axes that an integer tensor lists. They may count from the end, but not repeat.
func ParseAxes(list *tensor.Tensor, rank int) (Axes, error) {
	var axes Axes
	for _, listed := range kernelkit.SmallInts(list) {
		axis, err := kernelkit.Axis(listed, rank)
		if err != nil {
			return axes, status.Annotate(err, "reduction of a tensor of rank %d", rank)
		}
		if axes.Has(axis) {
			return axes, status.Errorf(status.InvalidArgument, "the reduction axes list axis %d twice", axis)
		}
		axes.Add(axis)
	}
	return axes, nil
}

// Add puts an axis in the set.
func (a *Axes) Add(axis int) { a.bits[uint(axis)/64] |= 1 << (uint(axis) % 64) }

// Has reports whether an axis is in the set.
func (a *Axes) Has(axis int) bool { return a.bits[uint(axis)/64]>>(uint(axis)%64)&1 != 0 }

// AppendShape appends to dst what is left of shape once the axes are folded.
func (a *Axes) AppendShape(dst, shape tensor.Shape, keepDims bool) tensor.Shape {
	for axis, dim := range shape {
		if !a.Has(axis) {
			dst = append(dst, dim)
		} else if keepDims {
			dst = append(dst, 1)
		}
	}
	return dst
}
