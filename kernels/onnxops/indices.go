package onnxops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// FlatIndices turns indices along one axis of a tensor of some shape into row-major positions in it. An
	// index's own place gives its other coordinates. Indices may count from the end.
	FlatIndices = "_KfrtFlatIndices"
	// UniqueRows finds the distinct rows of a matrix, in ascending order or as they first occur. It gives where
	// each first occurs, which of them each row is, and how often each occurs.
	UniqueRows = "_KfrtUniqueRows"
)

func init() {
	kernelkit.Define(opmeta.Op(FlatIndices).Input("indices: int64", "shape: int64").Output("positions: int64").Attr("axis: int").
		SameShapeAs(0).CostPerElement(kernelkit.LoopOperations), newFlatIndices)
	vector := kernelkit.RankShape(1)
	kernelkit.Define(opmeta.Op(UniqueRows).Input("rows: T").Output("firsts: int64", "inverse: int64", "counts: int64").
		Attr("T: type", "sorted: bool").Shape(vector, vector, vector), newUniqueRows,
		fallback.TypeConstraint("T", slices.Concat(kernelkit.Integers, []tensor.DType{tensor.Float32, tensor.Float64, tensor.Bool, tensor.String})...))
}

func newFlatIndices(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var axis int
	err := c.GetAttr("axis", &axis)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return flatIndices(ctx, axis) }), err
}

func flatIndices(ctx *fallback.OpKernelContext, axis int) error {
	indices := ctx.Input(0)
	shape := kernelkit.SmallInts(ctx.Input(1))
	axis, err := kernelkit.Axis(axis, len(shape))
	if err = cmp.Or(err, kernelkit.CheckRank(indices, "indices", len(shape))); err != nil {
		return err
	}
	strides := kernelkit.CopyShape(shape...)
	for i, stride := len(shape)-1, 1; i >= 0; i-- {
		if i != axis && indices.Dim(i) > shape[i] {
			return invalid("indices of shape %s reach outside the data along axis %d, which has size %d", indices.Shape(), i, shape[i])
		}
		strides[i] = stride
		stride *= shape[i]
	}
	positions, err := kernelkit.Output[int64](ctx, 0, indices.Shape()...)
	if err != nil {
		return err
	}
	length, step := int64(shape[axis]), int64(strides[axis])
	strides[axis] = 0
	point := kernelkit.CopyShape(shape...)
	clear(point)
	base := 0
	for i, index := range tensor.Flat[int64](indices) {
		if index < -length || index >= length {
			return invalid("index %d is outside an axis of size %d", index, length)
		}
		if index < 0 {
			index += length
		}
		positions[i] = int64(base) + index*step
		for d := len(point) - 1; d >= 0; d-- {
			point[d]++
			base += strides[d]
			if point[d] < indices.Dim(d) {
				break
			}
			base -= point[d] * strides[d]
			point[d] = 0
		}
	}
	return nil
}

func newUniqueRows(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var isSorted bool
	err := c.GetAttr("sorted", &isSorted)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return uniqueRows(ctx, isSorted) }), err
}

func uniqueRows(ctx *fallback.OpKernelContext, isSorted bool) error {
	rows := ctx.Input(0)
	if err := kernelkit.CheckRank(rows, "rows", 2); err != nil {
		return err
	}
	order, err := kernelkit.ScratchZeros(ctx, rows.Dim(0))
	if err != nil {
		return err
	}
	for i := range order {
		order[i] = i
	}
	compare := rowComparisons[rows.DType()](rows)
	slices.SortStableFunc(order, compare)
	var groups [][]int
	for start, end := 0, 1; start < len(order); end++ {
		if end == len(order) || compare(order[start], order[end]) != 0 {
			groups = append(groups, order[start:end])
			start = end
		}
	}
	if !isSorted {
		slices.SortFunc(groups, func(a, b []int) int { return a[0] - b[0] })
	}
	firsts, firstsErr := kernelkit.Output[int64](ctx, 0, len(groups))
	inverse, inverseErr := kernelkit.Output[int64](ctx, 1, len(order))
	counts, countsErr := kernelkit.Output[int64](ctx, 2, len(groups))
	if err := cmp.Or(firstsErr, inverseErr, countsErr); err != nil {
		return err
	}
	for i, group := range groups {
		firsts[i] = int64(group[0])
		counts[i] = int64(len(group))
		for _, row := range group {
			inverse[row] = int64(i)
		}
	}
	return nil
}

var rowComparisons = map[tensor.DType]func(*tensor.Tensor) func(a, b int) int{
	tensor.Int8: compareRows[int8], tensor.Int16: compareRows[int16], tensor.Int32: compareRows[int32], tensor.Int64: compareRows[int64],
	tensor.Uint8: compareRows[uint8], tensor.Uint16: compareRows[uint16], tensor.Uint32: compareRows[uint32], tensor.Uint64: compareRows[uint64],
	tensor.Float32: compareRows[float32], tensor.Float64: compareRows[float64], tensor.Bool: compareRows[uint8], tensor.String: compareRows[string],
}

// compareRows puts NaN last, as NumPy does.
func compareRows[T cmp.Ordered](rows *tensor.Tensor) func(a, b int) int {
	elements := tensor.Flat[T](rows)
	width := rows.Dim(1)
	return func(a, b int) int {
		return slices.CompareFunc(elements[a*width:][:width], elements[b*width:][:width], func(x, y T) int {
			if x != x || y != y { //nolint:gocritic // The test for NaN that suits any ordered type.
				return cmp.Compare(y, x)
			}
			return cmp.Compare(x, y)
		})
	}
}
