package arrayops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.DefineFunc(opmeta.Op("Tile").Input("input: T", "multiples: Tmultiples").Output("output: T").
		Attr("T: type", "Tmultiples: {int32, int64} = DT_INT32").Shape(tileShape), tile)
	kernelkit.DefineFunc(opmeta.Op("BroadcastTo").Input("input: T", "shape: Tidx").Output("output: T").
		Attr("T: type", "Tidx: {int32, int64} = DT_INT32").Shape(kernelkit.ShapeIn(1)), broadcastTo)
	kernelkit.DefineFunc(opmeta.Op("BroadcastArgs").Input("s0: T", "s1: T").Output("r0: T").
		Attr("T: {int32, int64} = DT_INT32").Shape(broadcastArgsShape), broadcastArgs)
	kernelkit.DefineFunc(opmeta.Op("BroadcastGradientArgs").Input("s0: T", "s1: T").Output("r0: T", "r1: T").
		Attr("T: {int32, int64} = DT_INT32"), broadcastGradientArgs)
}

func broadcastArgsShape(c *opmeta.ShapeContext) opmeta.Fact {
	both := c.Broadcast(c.Input(0).AsShape(), c.Input(1).AsShape())
	if !both.Ranked {
		return opmeta.OfRank(1)
	}
	return opmeta.VectorOf(both.Dims)
}

func tileShape(c *opmeta.ShapeContext) opmeta.Fact {
	tiled := c.Input(1).AsShape()
	for i, multiple := range tiled.Dims {
		tiled.Dims[i] = c.Product(c.Input(0).Dim(i), multiple)
	}
	return tiled
}

func tile(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	if err := kernelkit.CheckShape(ctx.Input(1), "multiples", input.Rank()); err != nil {
		return err
	}
	shape := kernelkit.SmallInts(ctx.Input(1))
	axes := make([]strided.Axis, 0, 2*kernelkit.StackRank)
	for i, axis := range strided.AppendAxes(strided.NewAxes(), input.Shape(), input.Shape()) {
		times := shape[i]
		if times < 0 {
			return status.Errorf(status.InvalidArgument, "multiples[%d] = %d is negative", i, times)
		}
		axes = append(axes, strided.Axis{Size: times}, axis)
		shape[i] = kernelkit.MultiplySizes(times, axis.Size)
	}
	return strided.Output(ctx, 0, shape, input, 0, axes...)
}

func broadcastTo(ctx *fallback.OpKernelContext) error {
	if err := kernelkit.CheckRank(ctx.Input(1), "shape", 1); err != nil {
		return err
	}
	input := ctx.Input(0)
	shape := kernelkit.SmallInts(ctx.Input(1))
	axes := strided.AppendAxes(strided.NewAxes(), shape, shape)
	if err := strided.Broadcast(axes, input.Shape()); err != nil {
		return err
	}
	return strided.Output(ctx, 0, shape, input, 0, axes...)
}

// sizeFromEnd counts axes from the last, which is 1. Axes before the first have size 1.
func sizeFromEnd(shape []int, back int) int {
	if back > len(shape) {
		return 1
	}
	return shape[len(shape)-back]
}

// appendBroadcast appends the shape to which the two shapes in the inputs broadcast.
func appendBroadcast(shape []int, ctx *fallback.OpKernelContext) ([]int, error) {
	if err := cmp.Or(kernelkit.CheckRank(ctx.Input(0), "s0", 1), kernelkit.CheckRank(ctx.Input(1), "s1", 1)); err != nil {
		return nil, err
	}
	left := kernelkit.SmallInts(ctx.Input(0))
	right := kernelkit.SmallInts(ctx.Input(1))
	for back := max(len(left), len(right)); back > 0; back-- {
		size := sizeFromEnd(left, back)
		other := sizeFromEnd(right, back)
		if size == 1 {
			size = other
		} else if other != 1 && other != size {
			return nil, status.Errorf(status.InvalidArgument, "shapes %s and %s are incompatible",
				tensor.Shape(left).String(), tensor.Shape(right).String())
		}
		shape = append(shape, size)
	}
	return shape, nil
}

func broadcastArgs(ctx *fallback.OpKernelContext) error {
	shape, err := appendBroadcast(kernelkit.CopyShape(), ctx)
	if err != nil {
		return err
	}
	return kernelkit.SetInts(ctx, 0, shape, len(shape))
}

// broadcastGradientArgs lists each shape's axes of size 1, unless the shapes are equal.
func broadcastGradientArgs(ctx *fallback.OpKernelContext) error {
	joint, err := appendBroadcast(kernelkit.CopyShape(), ctx)
	if err != nil {
		return err
	}
	areEqual := slices.Equal(kernelkit.SmallInts(ctx.Input(0)), kernelkit.SmallInts(ctx.Input(1)))
	for i, input := range ctx.Inputs() {
		shape := kernelkit.SmallInts(input)
		axes := kernelkit.CopyShape()
		for axis := range joint {
			if !areEqual && sizeFromEnd(shape, len(joint)-axis) == 1 {
				axes = append(axes, axis)
			}
		}
		if err := kernelkit.SetInts(ctx, i, axes, len(axes)); err != nil {
			return err
		}
	}
	return nil
}
