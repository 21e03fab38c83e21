package matrixops

import (
	"math/bits"
	"slices"

	"github.com/kfrt/kfrt/internal/einsum"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// labelSet has a bit for each label.
type labelSet uint64

// appendTo appends the labels in ascending order.
func (s labelSet) appendTo(labels []int) []int {
	for ; s != 0; s &= s - 1 {
		labels = append(labels, bits.TrailingZeros64(uint64(s)))
	}
	return labels
}

// view is a tensor addressed by labels. It leaves out those of size 1, and a repeated label walks a diagonal.
type view struct {
	tensor  *tensor.Tensor
	labels  labelSet
	strides [einsum.MaxLabels]int
}

// sizes holds the size of each label.
type sizes [einsum.MaxLabels]int

// denseView addresses a row-major tensor whose dimensions have these labels.
func denseView(t *tensor.Tensor, labels []int) view {
	v, stride := view{tensor: t}, 1
	for axis, label := range slices.Backward(labels) {
		if t.Dim(axis) != 1 {
			v.labels |= 1 << label
			v.strides[label] += stride
		}
		stride *= t.Dim(axis)
	}
	return v
}

// bindLabels views the inputs, finds the size of each label, and returns the dimensions of the ellipsis.
func bindLabels(e *einsum.Equation, inputs []*tensor.Tensor, views *[2]view, size *sizes) (ellipsisDims int, err error) {
	var seen labelSet
	for i, input := range inputs {
		dims, fits := e.EllipsisDims(i, input.Rank())
		if !fits {
			return 0, status.Errorf(status.InvalidArgument, "input %d, of shape %s, does not have the rank that equation %q needs", i, input.Shape(), e.Text)
		}
		labels := e.Expand(make([]int, 0, 8), e.Inputs[i], dims)
		for axis, label := range labels {
			dim := input.Dim(axis)
			broadcasts := label >= e.Letters
			switch {
			case seen>>label&1 == 0 || broadcasts && size[label] == 1:
				size[label] = dim
				seen |= 1 << label
			case size[label] != dim && (!broadcasts || dim != 1):
				return 0, status.Errorf(status.InvalidArgument, "dimension %d of input %d is %d, but equation %q needs %d", axis, i, dim, e.Text, size[label])
			}
		}
		views[i] = denseView(input, labels)
		ellipsisDims = max(ellipsisDims, dims)
	}
	if ellipsisDims > 0 && !e.Output.HasEllipsis() {
		return 0, status.Errorf(status.InvalidArgument, "the inputs broadcast %d dimensions, but the output of equation %q has no ellipsis", ellipsisDims, e.Text)
	}
	return ellipsisDims, nil
}
