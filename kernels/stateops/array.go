package stateops

import (
	"cmp"
	"sync"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// tensorArray is TensorFlow 1's mutable row of tensors, each of which is written once. The ops' flow values
// mean nothing; they only order the ops.
type tensorArray struct {
	arrayOptions
	mu sync.Mutex
	sequence
	isClosed bool
}

// PayloadBytes implements [invoke.Sized].
func (a *tensorArray) PayloadBytes() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.payloadBytes()
}

type arrayOptions struct{ grows, clearsAfterRead, hasIdenticalShapes bool }

const unknownShape = "shape = { unknown_rank: true }"

func init() {
	const flowIn, flowOut = "flow_in: float", "flow_out: float"
	onArray := func(name string) *opmeta.Builder { return opmeta.Op(name).Input("handle: resource").Stateful() }
	kernelkit.Define(opmeta.Op("TensorArrayV3").Input("size: int32").Output("handle: resource", "flow: float").Stateful().
		Attr("dtype: type", "element_shape: "+unknownShape, "dynamic_size: bool = false", "clear_after_read: bool = true",
			"identical_element_shapes: bool = false", "tensor_array_name: string = ''"), newArrayMaker)
	kernelkit.DefineFunc(onArray("TensorArrayCloseV3"), locked((*tensorArray).close))
	kernelkit.DefineFunc(onArray("TensorArraySizeV3").Input(flowIn).Output("size: int32"), locked((*tensorArray).size))

	kernelkit.DefineFunc(onArray("TensorArrayWriteV3").Input("index: int32", "value: T", flowIn).Output(flowOut).
		Attr("T: type"), locked((*tensorArray).write))
	kernelkit.DefineFunc(onArray("TensorArrayScatterV3").Input("indices: int32", "value: T", flowIn).Output(flowOut).
		Attr("T: type"), locked((*tensorArray).scatter))
	kernelkit.DefineFunc(onArray("TensorArraySplitV3").Input("value: T", "lengths: int64", flowIn).Output(flowOut).
		Attr("T: type"), locked((*tensorArray).split))

	kernelkit.DefineFunc(onArray("TensorArrayReadV3").Input("index: int32", flowIn).Output("value: dtype").
		Attr("dtype: type"), locked((*tensorArray).read))
	kernelkit.Define(onArray("TensorArrayGatherV3").Input("indices: int32", flowIn).Output("value: dtype").
		Attr("dtype: type", "element_shape: "+unknownShape), lockedWithShape("element_shape", (*tensorArray).gather))
	kernelkit.Define(onArray("TensorArrayConcatV3").Input(flowIn).Output("value: dtype", "lengths: int64").
		Attr("dtype: type", "element_shape_except0: "+unknownShape), lockedWithShape("element_shape_except0", (*tensorArray).concat))
}

type arrayMaker struct {
	arrayOptions
	dtype     tensor.DType
	itemShape tensor.PartialShape
}

func newArrayMaker(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(arrayMaker)
	return k, cmp.Or(c.GetAttr("dtype", &k.dtype), c.GetAttr("element_shape", &k.itemShape), c.GetAttr("dynamic_size", &k.grows),
		c.GetAttr("clear_after_read", &k.clearsAfterRead), c.GetAttr("identical_element_shapes", &k.hasIdenticalShapes))
}

func (k *arrayMaker) Compute(ctx *fallback.OpKernelContext) error {
	count, err := kernelkit.Int(ctx.Input(0), "size")
	array := &tensorArray{arrayOptions: k.arrayOptions, sequence: sequence{dtype: k.dtype, itemShape: k.itemShape}}
	ctx.SetOutput(1, kernelkit.Zero(tensor.Float32))
	return cmp.Or(err, array.resize(ctx, count), kernelkit.SetScalar[any](ctx, 0, array))
}

// locked returns a kernel that runs compute on the array in input 0, with its lock held.
func locked(compute func(*tensorArray, *fallback.OpKernelContext) error) fallback.ComputeFunc {
	return func(ctx *fallback.OpKernelContext) error {
		array, err := fallback.HandleValue[*tensorArray](ctx.Input(0))
		if err != nil {
			return err
		}
		array.mu.Lock()
		defer array.mu.Unlock()
		if array.isClosed {
			return status.Errorf(status.InvalidArgument, "the tensor array is closed")
		}
		return compute(array, ctx)
	}
}

func lockedWithShape(attr string, compute func(*tensorArray, *fallback.OpKernelContext, tensor.PartialShape) error) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		var shape tensor.PartialShape
		err := c.GetAttr(attr, &shape)
		return locked(func(a *tensorArray, ctx *fallback.OpKernelContext) error { return compute(a, ctx, shape) }), err
	}
}

func (a *tensorArray) close(*fallback.OpKernelContext) error {
	a.sequence, a.isClosed = sequence{}, true
	return nil
}

func (a *tensorArray) size(ctx *fallback.OpKernelContext) error {
	return kernelkit.SetInts(ctx, 0, []int{len(a.items)})
}

// claim prepares the items at indices for their one write, and passes the flow on.
func (a *tensorArray) claim(ctx *fallback.OpKernelContext, indices ...int) error {
	for _, index := range indices {
		if a.grows {
			if err := a.reach(ctx, index); err != nil {
				return err
			}
		}
		if err := checkIndex(index, len(a.items)); err != nil {
			return err
		}
		if it := a.items[index]; it.source != nil || it.isCleared {
			return status.Errorf(status.InvalidArgument, "item %d of the tensor array has been written already", index)
		}
	}
	ctx.SetOutput(0, kernelkit.Zero(tensor.Float32))
	return nil
}

// learnShape narrows the element shape to that of an item just written, if all must have the same.
func (a *tensorArray) learnShape() {
	if a.hasIdenticalShapes && !a.itemShape.IsFullyKnown() {
		a.itemShape = tensor.Partial(a.lastShape...)
	}
}

func (a *tensorArray) write(ctx *fallback.OpKernelContext) error {
	index, err := kernelkit.Int(ctx.Input(1), "index")
	if err == nil {
		err = a.claim(ctx, index)
	}
	if err == nil {
		err = a.set(ctx, index, ctx.Input(2))
	}
	if err == nil {
		a.learnShape()
	}
	return err
}

func (a *tensorArray) scatter(ctx *fallback.OpKernelContext) error {
	indices, _, err := readRowIndices(ctx, ctx.Input(1), ctx.Input(2))
	if err = cmp.Or(err, a.claim(ctx, indices...)); err != nil {
		return err
	}
	if err = a.setRows(ctx, indices, ctx.Input(2)); err == nil {
		a.learnShape()
	}
	return err
}

func (a *tensorArray) split(ctx *fallback.OpKernelContext) error {
	lengths, err := readLengths(ctx, ctx.Input(2), ctx.Input(1))
	if err = cmp.Or(err, a.claim(ctx, countUp(len(lengths))...)); err != nil {
		return err
	}
	if len(lengths) != len(a.items) {
		return status.Errorf(status.InvalidArgument, "cannot split into %d pieces for a tensor array of size %d",
			len(lengths), len(a.items))
	}
	return a.setPieces(ctx, lengths, ctx.Input(1))
}

func countUp(n int) []int {
	indices := make([]int, n)
	for i := range indices {
		indices[i] = i
	}
	return indices
}

// consume follows the reading of items. It fails for one that an earlier read has cleared.
func (a *tensorArray) consume(indices ...int) error {
	for _, index := range indices {
		if a.items[index].isCleared {
			return status.Errorf(status.InvalidArgument,
				"item %d of the tensor array was cleared when it was first read; set clear_after_read to false", index)
		}
		if a.clearsAfterRead {
			a.put(index, item{isCleared: true})
		}
	}
	return nil
}

func (a *tensorArray) read(ctx *fallback.OpKernelContext) error {
	index, err := kernelkit.Int(ctx.Input(1), "index")
	if err = cmp.Or(err, checkIndex(index, len(a.items))); err != nil {
		return err
	}
	err = a.outputItem(ctx, 0, index, tensor.PartialShape{})
	return cmp.Or(a.consume(index), err)
}

func (a *tensorArray) gather(ctx *fallback.OpKernelContext, expected tensor.PartialShape) error {
	items, indices, err := a.pick(ctx, ctx.Input(1))
	if err != nil {
		return err
	}
	return cmp.Or(a.consume(indices...), a.outputStacked(ctx, items, expected))
}

func (a *tensorArray) concat(ctx *fallback.OpKernelContext, inner tensor.PartialShape) error {
	length := -1
	if dims := a.itemShape.Dims; len(dims) > 0 {
		var err error
		if inner, err = mergeShapes(inner, tensor.Partial(dims[1:]...)); err != nil {
			return err
		}
		length = dims[0]
	}
	err := a.outputConcatenated(ctx, inner, func(int) int { return length })
	return cmp.Or(a.consume(countUp(len(a.items))...), err)
}
