package stateops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// tensorList is the value in a list's variant tensor. It changes only through a tensor that nobody else holds.
type tensorList struct {
	sequence
	// maxItems bounds pushing, unless it is -1.
	maxItems int
}

// PayloadBytes implements [invoke.Sized].
func (l *tensorList) PayloadBytes() int { return l.payloadBytes() }

const (
	elementType = "element_dtype: type"
	shapeType   = "shape_type: {int32, int64}"
)

func defineListOp(op *opmeta.Builder, factory fallback.Factory) {
	kernelkit.Define(op, factory, fallback.KnowsVariants())
}

func defineListFunc(op *opmeta.Builder, compute fallback.ComputeFunc) {
	defineListOp(op, fallback.FactoryOf(compute))
}

// onList starts the signature of an op whose first input is a list.
func onList(name string) *opmeta.Builder { return opmeta.Op(name).Input("input_handle: variant") }

func init() {
	defineListOp(opmeta.Op("EmptyTensorList").Input("element_shape: shape_type", "max_num_elements: int32").Output("handle: variant").
		Attr(elementType, shapeType).Shape(emptyListShape), withElementType(emptyList))
	defineListOp(opmeta.Op("TensorListReserve").Input("element_shape: shape_type", "num_elements: int32").Output("handle: variant").
		Attr(elementType, shapeType).Shape(emptyListShape), withElementType(reserveList))
	defineListFunc(onList("TensorListLength").Output("length: int32").Shape(kernelkit.ScalarShape), listLength)
	defineListFunc(onList("TensorListElementShape").Output("element_shape: shape_type").Attr(shapeType), listElementShape)
	defineListFunc(onList("TensorListResize").Input("size: int32").Output("output_handle: variant"), resizeList)
	defineListFunc(onList("TensorListPushBack").Input("tensor: element_dtype").Output("output_handle: variant").Attr(elementType).
		Shape(changedListShape), pushBack)
	defineListFunc(onList("TensorListPopBack").Input("element_shape: int32").Output("output_handle: variant", "tensor: element_dtype").
		Attr(elementType), popBack)
	defineListFunc(onList("TensorListGetItem").Input("index: int32", "element_shape: int32").Output("item: element_dtype").
		Attr(elementType).Shape(func(c *opmeta.ShapeContext) opmeta.Fact { return readItemShape(c.Input(0), c.Input(2)) }), getItem)
	defineListOp(onList("TensorListSetItem").Input("index: int32", "item: element_dtype").Output("output_handle: variant").
		Attr(elementType, "resize_if_index_out_of_bounds: bool = false").Shape(changedListShape), newSetItem)
}

func listOf(item opmeta.Fact) opmeta.Fact { return opmeta.Fact{Ranked: true, Item: &item} }

func itemOf(list opmeta.Fact) opmeta.Fact {
	if list.Item == nil {
		return opmeta.Fact{}
	}
	return *list.Item
}

func emptyListShape(c *opmeta.ShapeContext) opmeta.Fact {
	item := c.Input(0).AsShape()
	for i := range item.Dims {
		if c.Input(0).Elements()[i].Is(-1) {
			item.Dims[i] = opmeta.Unset
		}
	}
	return listOf(item)
}

func changedListShape(c *opmeta.ShapeContext) opmeta.Fact {
	return listOf(itemOf(c.Input(0)).Join(c.Input(-1).Shape()))
}

// readItemShape returns the shape of an item of a list. One that was never set has the sizes that the reader
// asks for, or else those of the other items.
func readItemShape(list, request opmeta.Fact) opmeta.Fact {
	item := itemOf(list).Shape()
	item.Dims = slices.Clone(item.Dims)
	asked := request.Elements()
	takesAnyShape := request.Rank() == 0 && asked[0].Is(-1)
	for i, size := range item.Dims {
		agrees := takesAnyShape || len(asked) == len(item.Dims) && (asked[i].Is(-1) || asked[i] == size)
		if !agrees || size == opmeta.Unset {
			item.Dims[i] = opmeta.Unknown
		}
	}
	return item
}

func withElementType(compute func(*fallback.OpKernelContext, tensor.DType) error) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		var dtype tensor.DType
		err := c.GetAttr("element_dtype", &dtype)
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(ctx, dtype) }), err
	}
}

// outputNewList makes output 0 a list of count unset items.
func outputNewList(ctx *fallback.OpKernelContext, dtype tensor.DType, elementShape *tensor.Tensor, count int) (*tensorList, error) {
	list := fallback.NewVariantValue[tensorList](ctx)
	shape, err := readPartialShape(list.itemShape.Dims[:0], elementShape)
	if err != nil {
		return nil, err
	}
	if list.dtype != dtype {
		list.slab = nil
	}
	list.dtype = dtype
	list.isVariant = true
	list.itemShape = shape
	list.maxItems = -1
	return list, cmp.Or(list.resize(ctx, count), kernelkit.SetScalar[any](ctx, 0, list))
}

// Reset empties the list after its call, and keeps a modest amount of its memory for the next.
func (l *tensorList) Reset() {
	const maxKeptItems = 4096
	clear(l.items)
	if cap(l.items) > maxKeptItems {
		l.items = nil
	}
	if l.slab != nil && (!l.slab.IsExclusive() || !l.dtype.IsPlain() || len(l.slab.Bytes()) > maxSlabBytes) {
		l.slab = nil
	}
	l.items, l.bytes, l.used = l.items[:0], 0, 0
}

func inputList(ctx *fallback.OpKernelContext) (*tensorList, error) {
	return fallback.HandleValue[*tensorList](ctx.Input(0))
}

// outputWritableList makes output 0 a list that equals input 0 and may be changed.
func outputWritableList(ctx *fallback.OpKernelContext) (*tensorList, error) {
	list, err := inputList(ctx)
	if err != nil || ctx.ForwardInputToOutput(0, 0, nil) != nil {
		return list, err
	}
	list = list.clone()
	return list, kernelkit.SetScalar[any](ctx, 0, list)
}

func (l *tensorList) clone() *tensorList { return &tensorList{l.sequence.clone(), l.maxItems} }

// outputListItem reads the expected shape only for an unset item, which keeps it off the path of loops.
func outputListItem(ctx *fallback.OpKernelContext, output int, list *tensorList, index int, elementShape *tensor.Tensor) (err error) {
	var expected tensor.PartialShape
	if list.items[index].source == nil {
		if expected, err = readPartialShape(nil, elementShape); err != nil {
			return err
		}
	}
	return list.outputItem(ctx, output, index, expected)
}

func emptyList(ctx *fallback.OpKernelContext, dtype tensor.DType) error {
	list, err := outputNewList(ctx, dtype, ctx.Input(0), 0)
	if err == nil {
		list.maxItems, err = kernelkit.Int(ctx.Input(1), "max_num_elements")
	}
	return err
}

func reserveList(ctx *fallback.OpKernelContext, dtype tensor.DType) error {
	count, err := kernelkit.Int(ctx.Input(1), "num_elements")
	if err == nil {
		_, err = outputNewList(ctx, dtype, ctx.Input(0), count)
	}
	return err
}

func listLength(ctx *fallback.OpKernelContext) error {
	list, err := inputList(ctx)
	if err != nil {
		return err
	}
	return kernelkit.SetInts(ctx, 0, []int{len(list.items)})
}

func listElementShape(ctx *fallback.OpKernelContext) error {
	list, err := inputList(ctx)
	if err != nil {
		return err
	}
	if !list.itemShape.KnownRank {
		return kernelkit.SetInts(ctx, 0, []int{-1})
	}
	return kernelkit.SetInts(ctx, 0, list.itemShape.Dims, len(list.itemShape.Dims))
}

func resizeList(ctx *fallback.OpKernelContext) error {
	count, err := kernelkit.Int(ctx.Input(1), "size")
	if err != nil {
		return err
	}
	list, err := outputWritableList(ctx)
	if err != nil {
		return err
	}
	return list.resize(ctx, count)
}

func pushBack(ctx *fallback.OpKernelContext) error {
	list, err := outputWritableList(ctx)
	if err != nil {
		return err
	}
	if list.maxItems != -1 && len(list.items) >= list.maxItems {
		return status.Errorf(status.InvalidArgument, "the list is full, with %d items", len(list.items))
	}
	return list.push(ctx, ctx.Input(1))
}

func popBack(ctx *fallback.OpKernelContext) error {
	list, err := outputWritableList(ctx)
	if err != nil {
		return err
	}
	last := len(list.items) - 1
	if last < 0 {
		return status.Errorf(status.InvalidArgument, "cannot pop from an empty list")
	}
	return cmp.Or(outputListItem(ctx, 1, list, last, ctx.Input(1)), list.resize(ctx, last))
}

func getItem(ctx *fallback.OpKernelContext) error {
	list, err := inputList(ctx)
	if err != nil {
		return err
	}
	index, err := kernelkit.SoleInt(ctx.Input(1), "index")
	if err = cmp.Or(err, checkIndex(index, len(list.items))); err != nil {
		return err
	}
	return outputListItem(ctx, 0, list, index, ctx.Input(2))
}

type setItem struct{ grows bool }

func newSetItem(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(setItem)
	return k, c.GetAttr("resize_if_index_out_of_bounds", &k.grows)
}

func (k *setItem) Compute(ctx *fallback.OpKernelContext) error {
	list, err := outputWritableList(ctx)
	if err != nil {
		return err
	}
	index, err := kernelkit.SoleInt(ctx.Input(1), "index")
	if err == nil && k.grows {
		err = list.reach(ctx, index)
	}
	if err = cmp.Or(err, checkIndex(index, len(list.items))); err != nil {
		return err
	}
	return list.set(ctx, index, ctx.Input(2))
}
