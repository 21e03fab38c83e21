package matrixops

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxLabels bounds an equation's letters and the dimensions of its ellipsis together.
const maxLabels = 64

// ellipsis stands for "..." among a term's labels.
const ellipsis = -1

// equation is a parsed Einsum equation. Letters are labels from 0 up, and the dimensions of the ellipsis
// follow them, innermost first.
type equation struct {
	text    string
	inputs  [][]int
	output  []int
	letters int
}

func parseEquation(text string, operands int) (*equation, error) {
	left, right, ok := strings.Cut(strings.ReplaceAll(text, " ", ""), "->")
	terms := append(strings.Split(left, ","), right)
	if !ok || strings.Contains(right, "->") || len(terms)-1 != operands || operands > 2 {
		return nil, status.Errorf(status.InvalidArgument, "equation %q must have a term for each of 1 or 2 inputs (there are %d), then \"->\" and the output", text, operands)
	}
	e := &equation{text: text}
	var letters []rune
	for i, term := range terms {
		var labels []int
		for _, letter := range strings.Replace(term, "...", "\x00", 1) {
			label := slices.Index(letters, letter)
			switch {
			case letter == 0 && !slices.Contains(labels, ellipsis):
				label = ellipsis
			case letter == 0 || letter == '.' || letter == ',' || label < 0 && (i == operands || len(letters) == maxLabels):
				return nil, status.Errorf(status.InvalidArgument, "equation %q has a stray or unknown label %q", text, letter)
			case label < 0:
				label, letters = len(letters), append(letters, letter)
			}
			labels = append(labels, label)
		}
		e.inputs = append(e.inputs, labels)
	}
	e.inputs, e.output, e.letters = e.inputs[:operands], e.inputs[operands], len(letters)
	return e, nil
}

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
	strides [maxLabels]int
}

// sizes holds the size of each label.
type sizes [maxLabels]int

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

// expand appends a term's labels, with its ellipsis spelled out as that many dimensions.
func (e *equation) expand(labels, term []int, dims int) []int {
	for _, label := range term {
		if label != ellipsis {
			labels = append(labels, label)
			continue
		}
		for i := dims - 1; i >= 0; i-- {
			labels = append(labels, e.letters+i)
		}
	}
	return labels
}

// bind views the inputs, finds the size of each label, and returns the dimensions of the ellipsis.
func (e *equation) bind(inputs []*tensor.Tensor, views *[2]view, size *sizes) (ellipsisDims int, err error) {
	var seen labelSet
	for i, input := range inputs {
		term, dims := e.inputs[i], 0
		if slices.Contains(term, ellipsis) {
			dims = input.Rank() - len(term) + 1
		}
		labels := e.expand(make([]int, 0, 8), term, dims)
		if len(labels) != input.Rank() || e.letters+dims > maxLabels {
			return 0, status.Errorf(status.InvalidArgument, "input %d, of shape %s, does not have the rank that equation %q needs", i, input.Shape(), e.text)
		}
		for axis, label := range labels {
			switch dim, broadcasts := input.Dim(axis), label >= e.letters; {
			case seen>>label&1 == 0 || broadcasts && size[label] == 1:
				size[label], seen = dim, seen|1<<label
			case size[label] != dim && (!broadcasts || dim != 1):
				return 0, status.Errorf(status.InvalidArgument, "dimension %d of input %d is %d, but equation %q needs %d", axis, i, dim, e.text, size[label])
			}
		}
		views[i], ellipsisDims = denseView(input, labels), max(ellipsisDims, dims)
	}
	if ellipsisDims > 0 && !slices.Contains(e.output, ellipsis) {
		return 0, status.Errorf(status.InvalidArgument, "the inputs broadcast %d dimensions, but the output of equation %q has no ellipsis", ellipsisDims, e.text)
	}
	return ellipsisDims, nil
}
