package stateops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const listOutput, value, elementShape = "output_handle: variant", "tensor: element_dtype", "element_shape: shape_type"
	defineListFunc(opmeta.Op("TensorListFromTensor").Input(value, elementShape).Output(listOutput).Attr(elementType, shapeType).
		Shape(listFromTensorShape),
		listFromTensor)
	defineListFunc(opmeta.Op("TensorListScatter").Input(value, "indices: int32", elementShape).Output(listOutput).
		Attr(elementType, shapeType), scatterIntoNewList)
	defineListFunc(opmeta.Op("TensorListScatterV2").Input(value, "indices: int32", elementShape, "num_elements: int32").Output(listOutput).
		Attr(elementType, shapeType), scatterIntoNewList)
	defineListFunc(onList("TensorListScatterIntoExistingList").Input(value, "indices: int32").Output(listOutput).Attr(elementType),
		scatterIntoList)
	defineListFunc(opmeta.Op("TensorListSplit").Input(value, elementShape, "lengths: int64").Output(listOutput).
		Attr(elementType, shapeType), splitIntoList)

	defineListOp(onList("TensorListStack").Input("element_shape: int32").Output(value).Attr(elementType, "num_elements: int = -1").
		Shape(stackedListShape),
		newStackList)
	defineListFunc(onList("TensorListGather").Input("indices: int32", "element_shape: int32").Output("values: element_dtype").
		Attr(elementType), gatherFromList)
	defineListOp(onList("TensorListConcat").Output(value, "lengths: int64").
		Attr(elementType, "element_shape: shape = { unknown_rank: true }"), newConcatList)
	defineListFunc(onList("TensorListConcatV2").Input(elementShape, "leading_dims: int64").Output(value, "lengths: int64").
		Attr(elementType, shapeType), concatListV2)
}

func listFromTensorShape(c *opmeta.ShapeContext) opmeta.Fact {
	if c.Input(0).Rank() < 1 {
		return opmeta.Fact{}
	}
	return listOf(c.Input(0).Splice(0, 1))
}

func stackedListShape(c *opmeta.ShapeContext) opmeta.Fact {
	item := readItemShape(c.Input(0), c.Input(1)).Refine(c.Input(1).AsShape())
	return item.Splice(0, 0, opmeta.Known(c.IntAttr("num_elements")))
}

func listFromTensor(ctx *fallback.OpKernelContext) error {
	value := ctx.Input(0)
	if err := kernelkit.CheckMinRank(value, "tensor", 1); err != nil {
		return err
	}
	list, err := outputNewList(ctx, value.DType(), ctx.Input(1), value.Dim(0))
	if err != nil {
		return err
	}
	return list.setRows(ctx, nil, value)
}

func scatterIntoNewList(ctx *fallback.OpKernelContext) error {
	value, count := ctx.Input(0), -1
	indices, highest, err := readRowIndices(ctx, ctx.Input(1), value)
	if err == nil && ctx.NumInputs() > 3 {
		count, err = kernelkit.Int(ctx.Input(3), "num_elements")
	}
	if err != nil {
		return err
	}
	if count == -1 {
		count = highest + 1
	}
	list, err := outputNewList(ctx, value.DType(), ctx.Input(2), count)
	if err = cmp.Or(err, kernelkit.CheckIndices(indices, "indices", max(count, 0))); err != nil {
		return err
	}
	return list.setRows(ctx, indices, value)
}

func scatterIntoList(ctx *fallback.OpKernelContext) error {
	list, err := outputWritableList(ctx)
	if err != nil {
		return err
	}
	indices, highest, err := readRowIndices(ctx, ctx.Input(2), ctx.Input(1))
	if err = cmp.Or(err, list.resize(ctx, max(len(list.items), highest+1))); err != nil {
		return err
	}
	return list.setRows(ctx, indices, ctx.Input(1))
}

func splitIntoList(ctx *fallback.OpKernelContext) error {
	value := ctx.Input(0)
	lengths, err := readLengths(ctx, ctx.Input(2), value)
	if err != nil {
		return err
	}
	list, err := outputNewList(ctx, value.DType(), ctx.Input(1), len(lengths))
	if err != nil {
		return err
	}
	if _, err := mergeShapes(list.itemShape, tensor.Partial(slices.Concat([]int{-1}, value.Shape()[1:])...)); err != nil {
		return err
	}
	return list.setPieces(ctx, lengths, value)
}

type stackList struct{ count int }

func newStackList(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(stackList)
	return k, c.GetAttr("num_elements", &k.count)
}

func (k *stackList) Compute(ctx *fallback.OpKernelContext) error {
	list, err := inputList(ctx)
	if err != nil {
		return err
	}
	if k.count != -1 && k.count != len(list.items) {
		return status.Errorf(status.InvalidArgument, "expected a list of %d items, got one of %d", k.count, len(list.items))
	}
	dims, err := fallback.Scratch[int](ctx, ctx.Input(1).Len())
	if err != nil {
		return err
	}
	expected, err := readPartialShape(dims[:0], ctx.Input(1))
	if err != nil {
		return err
	}
	return list.outputStacked(ctx, list.items, expected)
}

func gatherFromList(ctx *fallback.OpKernelContext) error {
	list, err := inputList(ctx)
	if err != nil {
		return err
	}
	items, _, err := list.pick(ctx, ctx.Input(1))
	if err != nil {
		return err
	}
	expected, err := readPartialShape(nil, ctx.Input(2))
	if err != nil {
		return err
	}
	return list.outputStacked(ctx, items, expected)
}

func newConcatList(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var expected tensor.PartialShape
	err := c.GetAttr("element_shape", &expected)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return concatList(ctx, expected, nil) }), err
}

func concatListV2(ctx *fallback.OpKernelContext) error {
	expected, err := readPartialShape(nil, ctx.Input(1))
	if err != nil {
		return err
	}
	return concatList(ctx, expected, tensor.Flat[int64](ctx.Input(2)))
}

// concatList takes the length of an unset item from the element shape, or else from leadingDims.
func concatList(ctx *fallback.OpKernelContext, expected tensor.PartialShape, leadingDims []int64) error {
	list, err := inputList(ctx)
	if err != nil {
		return err
	}
	shape, err := mergeShapes(list.itemShape, expected)
	if err != nil {
		return err
	}
	length := -1
	if shape.KnownRank {
		if len(shape.Dims) == 0 {
			return status.Errorf(status.InvalidArgument, "cannot concatenate a list of scalars")
		}
		length, shape.Dims = shape.Dims[0], shape.Dims[1:]
	}
	if length < 0 && !shape.IsFullyKnown() {
		length = sharedLength(list.items)
	}
	return list.outputConcatenated(ctx, shape, func(index int) int {
		if length < 0 && index < len(leadingDims) {
			return int(min(leadingDims[index], math.MaxInt))
		}
		return length
	})
}

// sharedLength returns the first size of the items that are set, or -1 if they have no single one.
func sharedLength(items []item) int {
	length := -1
	for _, it := range items {
		if len(it.shape) == 0 {
			continue
		}
		if length >= 0 && it.shape[0] != length {
			return -1
		}
		length = it.shape[0]
	}
	return length
}
