package arrayops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// XLA's slices never start out of bounds: a start is moved until the block lies inside the operand.
func init() {
	const index = "Tindices: {int32, int64}"
	kernelkit.DefineFunc(opmeta.Op("XlaDynamicSlice").Input("input: T", "start_indices: Tindices", "size_indices: Tindices").
		Output("output: T").Attr("T: type", index).Shape(dynamicSliceShape).Cost(kernelkit.CopiesOutput), dynamicSlice)
	kernelkit.DefineFunc(opmeta.Op("XlaDynamicUpdateSlice").Input("input: T", "update: T", "indices: Tindices").
		Output("output: T").Attr("T: type", index).SameShapeAs(0).Cost(dynamicUpdateCost), dynamicUpdateSlice)
}

func dynamicSliceShape(c *opmeta.ShapeContext) opmeta.Fact {
	if shape := c.Input(2).AsShape(); shape.Ranked {
		return shape
	}
	return opmeta.OfRank(c.Input(0).Rank())
}

// dynamicUpdateCost is that of an update in place, which is how a loop fills its cache.
func dynamicUpdateCost(c *opmeta.CostContext) opmeta.Cost {
	return opmeta.Cost{Bytes: 2 * c.Inputs[1].Bytes()}
}

func dynamicSlice(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	err := cmp.Or(
		kernelkit.CheckShape(ctx.Input(1), "start_indices", input.Rank()),
		kernelkit.CheckShape(ctx.Input(2), "size_indices", input.Rank()))
	if err != nil {
		return err
	}
	shape := kernelkit.SmallInts(ctx.Input(2))
	axes, offset, err := locateBlock(strided.NewAxes(), input.Shape(), shape, ctx.Input(1))
	if err != nil {
		return err
	}
	return strided.Output(ctx, 0, shape, input, offset, axes...)
}

func dynamicUpdateSlice(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	update := ctx.Input(1)
	err := cmp.Or(kernelkit.CheckRank(update, "update", input.Rank()), kernelkit.CheckShape(ctx.Input(2), "indices", input.Rank()))
	if err != nil {
		return err
	}
	axes, offset, err := locateBlock(strided.NewAxes(), input.Shape(), update.Shape(), ctx.Input(2))
	if err != nil {
		return err
	}
	out, err := strided.WritableCopy(ctx, 0, 0)
	if err != nil {
		return err
	}
	strided.Pack(axes)
	strided.Invert(axes)
	return strided.Copy(ctx, out, offset, update, 0, axes...)
}

// locateBlock appends the axes that read a block of an operand, and returns the offset of its first element.
func locateBlock(axes []strided.Axis, operand, block tensor.Shape, starts *tensor.Tensor) ([]strided.Axis, int, error) {
	axes = strided.AppendAxes(axes, operand, operand)
	offset := 0
	for i, start := range kernelkit.SmallInts(starts) {
		if block[i] < 0 || block[i] > operand[i] {
			return nil, 0, status.Errorf(status.InvalidArgument, "a block of size %d does not fit in axis %d of shape %s",
				block[i], i, operand.String())
		}
		axes[i].Size = block[i]
		offset += min(max(start, 0), operand[i]-block[i]) * axes[i].SrcStep
	}
	return axes, offset, nil
}
