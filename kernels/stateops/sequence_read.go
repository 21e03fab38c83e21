package stateops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// readPartialShape reads a vector of sizes, in which -1 is unknown, or the scalar -1 for an unknown rank.
// It appends the sizes to memory.
func readPartialShape(memory []int, t *tensor.Tensor) (tensor.PartialShape, error) {
	dims := kernelkit.AppendInts(memory, t)
	switch {
	case t.Rank() == 0 && dims[0] == -1:
		return tensor.PartialShape{}, nil
	case t.Rank() != 1 || slices.ContainsFunc(dims, func(size int) bool { return size < -1 }):
		return tensor.PartialShape{}, status.Errorf(status.InvalidArgument, "element_shape must be -1 or a vector of sizes, got %s", t)
	default:
		return tensor.Partial(dims...), nil
	}
}

func mergeShapes(a, b tensor.PartialShape) (tensor.PartialShape, error) {
	merged, ok := a.Merge(b)
	if !ok {
		return merged, status.Errorf(status.InvalidArgument, "the element shapes %s and %s are not compatible", a, b)
	}
	return merged, nil
}

// completeShape fills in what is unknown of a shape from the items that are set, without their first skip axes.
func completeShape(shape tensor.PartialShape, items []item, skip int) (tensor.Shape, error) {
	for _, it := range items {
		if shape.IsFullyKnown() {
			break
		}
		if it.source != nil && len(it.shape) >= skip {
			var err error
			if shape, err = mergeShapes(shape, tensor.Partial(it.shape[skip:]...)); err != nil {
				return nil, err
			}
		}
	}
	if !shape.IsFullyKnown() {
		return nil, status.Errorf(status.InvalidArgument, "no item is set, and the element shape %s is not fully known", shape)
	}
	return shape.Dims, nil
}

// commonShape returns the shape of unset items, given what a reader expects and the items that it sees.
func (s *sequence) commonShape(expected tensor.PartialShape, items []item) (tensor.Shape, error) {
	shape, err := mergeShapes(s.itemShape, expected)
	if err != nil {
		return nil, err
	}
	return completeShape(shape, items, 0)
}

// pick returns the items that a vector of indices names.
func (s *sequence) pick(ctx *fallback.OpKernelContext, indices *tensor.Tensor) (picked []item, positions []int, err error) {
	positions, err = kernelkit.CheckedIndices(ctx, indices, "indices", len(s.items))
	if err = cmp.Or(kernelkit.CheckRank(indices, "indices", 1), err); err != nil {
		return nil, nil, err
	}
	picked = make([]item, len(positions))
	for i, position := range positions {
		picked[i] = s.items[position]
	}
	return picked, positions, nil
}

// outputItem makes an item an output. An unset one reads as zeros.
func (s *sequence) outputItem(ctx *fallback.OpKernelContext, output, index int, expected tensor.PartialShape) error {
	if err := s.checkDType(ctx.ExpectedOutputDType(output)); err != nil {
		return err
	}
	if it := s.items[index]; it.source != nil {
		return ctx.SetOutputView(output, it.source, it.offset, it.shape)
	}
	shape, err := s.commonShape(expected, s.items)
	if err == nil {
		_, err = strided.Zeros(ctx, output, shape)
	}
	return err
}

// outputStacked makes output 0 of items that have one shape, along a new first axis.
func (s *sequence) outputStacked(ctx *fallback.OpKernelContext, items []item, expected tensor.PartialShape) error {
	shape, err := s.commonShape(expected, items)
	if err != nil {
		return err
	}
	for i, it := range items {
		if it.source != nil && !it.shape.Equal(shape) {
			return status.Errorf(status.InvalidArgument, "cannot stack item %d, of shape %s, with items of shape %s", i, it.shape, shape)
		}
	}
	return s.outputJoined(ctx, items, append(kernelkit.CopyShape(len(items)), shape...), func(int) int { return shape.Len() })
}

// outputConcatenated makes output 0 of the items joined along their first axis, and output 1 of their lengths
// on it. inner is what is known of the other axes. unsetLength gives an unset item's length, or -1.
func (s *sequence) outputConcatenated(ctx *fallback.OpKernelContext, inner tensor.PartialShape, unsetLength func(index int) int) error {
	rowShape, err := completeShape(inner, s.items, 1)
	if err != nil {
		return err
	}
	lengths, total := make([]int, len(s.items)), 0
	for i, it := range s.items {
		switch {
		case it.source == nil:
			lengths[i] = unsetLength(i)
			if lengths[i] < 0 {
				return status.Errorf(status.InvalidArgument, "item %d is not set, and its length is not known", i)
			}
		case len(it.shape) == 0 || !it.shape[1:].Equal(rowShape):
			return status.Errorf(status.InvalidArgument, "cannot concatenate item %d, of shape %s, with rows of shape %s",
				i, it.shape, rowShape)
		default:
			lengths[i] = it.shape[0]
		}
		total = kernelkit.AddSizes(total, lengths[i])
	}
	return cmp.Or(
		s.outputJoined(ctx, s.items, append(kernelkit.CopyShape(total), rowShape...),
			func(i int) int { return lengths[i] * rowShape.Len() }),
		kernelkit.SetInts(ctx, 1, lengths, len(lengths)))
}

// outputJoined makes output 0 of the items' elements, one after the other. length counts those of an item.
func (s *sequence) outputJoined(ctx *fallback.OpKernelContext, items []item, shape tensor.Shape, length func(index int) int) error {
	if err := s.checkDType(ctx.ExpectedOutputDType(0)); err != nil {
		return err
	}
	if areAdjacent(items) {
		return ctx.SetOutputView(0, items[0].source, items[0].offset, shape)
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil {
		return err
	}
	freezeLists(out)
	offset := 0
	for i, it := range items {
		n := length(i)
		if it.source == nil {
			strided.Clear(out, offset, n)
		} else if err := strided.Copy(ctx, out, offset, it.source, it.offset, strided.Run(n)); err != nil {
			return err
		}
		offset += n
	}
	return nil
}

func areAdjacent(items []item) bool {
	if len(items) == 0 || items[0].source == nil {
		return false
	}
	next := items[0].offset
	for _, it := range items {
		if it.source != items[0].source || it.offset != next {
			return false
		}
		next += it.shape.Len()
	}
	return true
}

// readRowIndices reads the items to which the rows of value go.
func readRowIndices(ctx *fallback.OpKernelContext, indices, value *tensor.Tensor) (positions []int, highest int, err error) {
	if err := cmp.Or(kernelkit.CheckRank(indices, "indices", 1),
		kernelkit.CheckPrefix(value, "the value", indices, "indices")); err != nil {
		return nil, 0, err
	}
	positions, err = kernelkit.CheckedIndices(ctx, indices, "indices", math.MaxInt32)
	if err != nil || len(positions) == 0 {
		return nil, -1, err
	}
	return positions, slices.Max(positions), nil
}

// readLengths reads the lengths of the pieces into which value is cut.
func readLengths(ctx *fallback.OpKernelContext, lengths, value *tensor.Tensor) ([]int, error) {
	if err := cmp.Or(kernelkit.CheckRank(lengths, "lengths", 1), kernelkit.CheckMinRank(value, "the value", 1)); err != nil {
		return nil, err
	}
	return kernelkit.ScratchInts(ctx, lengths)
}
