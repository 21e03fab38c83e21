package batching

import (
	"slices"

	"github.com/kfrt/kfrt/tensor"
)

// joinRequests pads the requests' inputs to common shapes, fills the batch up to an allowed size, and joins them.
// The sizes are the rows of each request, and then of the filler.
func joinRequests(batch []*request, allowedSizes []int) (joined []*tensor.Tensor, sizes []int, err error) {
	shapes := rowShapes(batch[0].inputs)
	for _, r := range batch[1:] {
		shapes, _ = widen(shapes, r, true) // The queue has seen that they suit each other.
	}
	parts := make([][]*tensor.Tensor, 0, len(batch)+1)
	sizes = make([]int, 0, len(batch)+1)
	for _, r := range batch {
		padded, err := padAll(r.inputs, shapes)
		if err != nil {
			return nil, nil, err
		}
		parts = append(parts, padded)
		sizes = append(sizes, r.rows)
	}
	rows := sum(sizes)
	next, isAllowed := slices.BinarySearch(allowedSizes, rows)
	if !isAllowed && next < len(allowedSizes) {
		missing := allowedSizes[next] - rows
		filler, err := repeatFirstRow(parts[0], missing)
		if err != nil {
			return nil, nil, err
		}
		parts = append(parts, filler)
		sizes = append(sizes, missing)
	}
	joined, err = joinAll(parts)
	return joined, sizes, err
}

// joinAll joins the first tensors of all the parts, then the second ones, and so on.
func joinAll(parts [][]*tensor.Tensor) (joined []*tensor.Tensor, err error) {
	joined = make([]*tensor.Tensor, len(parts[0]))
	column := make([]*tensor.Tensor, len(parts))
	for i := range joined {
		for j, part := range parts {
			column[j] = part[i]
		}
		joined[i], err = tensor.Join(column...)
		if err != nil {
			return nil, err
		}
	}
	return joined, nil
}

// splitAll undoes joinAll.
func splitAll(joined []*tensor.Tensor, sizes []int) ([][]*tensor.Tensor, error) {
	parts := make([][]*tensor.Tensor, len(sizes))
	for _, whole := range joined {
		column, err := tensor.Split(whole, sizes...)
		if err != nil {
			return nil, err
		}
		for j, piece := range column {
			parts[j] = append(parts[j], piece)
		}
	}
	return parts, nil
}

func repeatFirstRow(inputs []*tensor.Tensor, times int) ([]*tensor.Tensor, error) {
	parts, err := splitAll(inputs, []int{1, inputs[0].Dim(0) - 1})
	if err != nil {
		return nil, err
	}
	return joinAll(slices.Repeat(parts[:1], times))
}

// padAll returns inputs itself if their rows have these shapes already.
func padAll(inputs []*tensor.Tensor, shapes []tensor.Shape) ([]*tensor.Tensor, error) {
	padded := inputs
	for i, input := range inputs {
		if input.Shape()[1:].Equal(shapes[i]) {
			continue
		}
		wide, err := tensor.New(input.DType(), append([]int{input.Dim(0)}, shapes[i]...)...)
		if err != nil {
			return nil, err
		}
		tensor.Copy(wide, 0, input, 0, 1)
		for filled := 1; filled < wide.Len(); filled *= 2 {
			tensor.Copy(wide, filled, wide, 0, min(filled, wide.Len()-filled))
		}
		copyBlock(wide, 0, input, 0, 0)
		padded = slices.Clone(padded)
		padded[i] = wide
	}
	return padded, nil
}

// copyBlock copies a block of src, which spans axis and those after it, into the corner of a block of dst.
// to and from number the blocks.
func copyBlock(dst *tensor.Tensor, to int, src *tensor.Tensor, from, axis int) {
	to *= dst.Dim(axis)
	from *= src.Dim(axis)
	if axis == src.Rank()-1 {
		tensor.Copy(dst, to, src, from, src.Dim(axis))
		return
	}
	for i := range src.Dim(axis) {
		copyBlock(dst, to+i, src, from+i, axis+1)
	}
}

func sum(sizes []int) (total int) {
	for _, size := range sizes {
		total += size
	}
	return total
}

func release(tensors []*tensor.Tensor) {
	for _, t := range tensors {
		t.Release()
	}
}
