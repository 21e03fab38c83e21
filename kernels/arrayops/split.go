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
	kernelkit.DefineFunc(opmeta.Op("Split").Input("split_dim: int32", "value: T").Output("output: num_split * T").
		Attr("num_split: int >= 1", "T: type").Shapes(splitShapes), splitEvenly)
	kernelkit.DefineFunc(opmeta.Op("SplitV").Input("value: T", "size_splits: Tlen", "split_dim: int32").Output("output: num_split * T").
		Attr("num_split: int >= 1", "T: type", "Tlen: {int8, int32, int64} = DT_INT64").Shapes(splitBySizesShapes), splitBySizes)
	kernelkit.Define(opmeta.Op("Unpack").Input("value: T").Output("output: num * T").
		Attr("num: int >= 0", "T: type", "axis: int = 0").Shapes(unpackShapes), newUnpack)
}

func splitShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	x := c.Input(1)
	axis, isKnown := c.Input(0).Int()
	if !isKnown {
		return nil
	}
	length := c.Size(c.Quotient(x.Dim(axis), opmeta.Known(c.NumOutputs)))
	return slices.Repeat([]opmeta.Fact{x.Splice(axis, 1, length)}, c.NumOutputs)
}

func splitBySizesShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	x := c.Input(0)
	sizes := c.Input(1).Elements()
	axis, isKnown := c.Input(2).Int()
	if !isKnown {
		return nil
	}
	rest := x.Dim(axis)
	for _, size := range sizes {
		if !size.Is(-1) {
			rest = c.Difference(rest, size)
		}
	}
	parts := make([]opmeta.Fact, len(sizes))
	for i, size := range sizes {
		if size.Is(-1) {
			size = rest
		}
		parts[i] = x.Splice(axis, 1, size)
	}
	return parts
}

func unpackShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	x := c.Input(0)
	parts := slices.Repeat([]opmeta.Fact{x.Splice(c.IntAttr("axis"), 1)}, c.NumOutputs)
	if x.Rank() == 1 && len(x.Values) == len(parts) {
		for i, value := range x.Values {
			parts[i] = opmeta.ScalarOf(value)
		}
	}
	return parts
}

// cut makes output i, of the given shape, from size positions of the input's axis, beginning at start.
func cut(ctx *fallback.OpKernelContext, i int, shape tensor.Shape, input *tensor.Tensor, axis, start, size int) error {
	inner := input.Shape()[axis+1:].Len()
	rows := strided.Axis{Size: input.Shape()[:axis].Len(), SrcStep: input.Dim(axis) * inner}
	return strided.Output(ctx, i, shape, input, start*inner, rows, strided.Run(size*inner))
}

func splitEvenly(ctx *fallback.OpKernelContext) error {
	input, count := ctx.Input(1), ctx.NumOutputs()
	axis, err := axisInput(ctx.Input(0), "split_dim", input.Rank())
	if err != nil {
		return err
	}
	if input.Dim(axis)%count != 0 {
		return status.Errorf(status.InvalidArgument, "cannot split axis %d of shape %s evenly into %d", axis, input.Shape(), count)
	}
	shape := kernelkit.CopyShape(input.Shape()...)
	shape[axis] /= count
	for i := range count {
		if err := cut(ctx, i, shape, input, axis, i*shape[axis], shape[axis]); err != nil {
			return err
		}
	}
	return nil
}

func splitBySizes(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	axis, err := axisInput(ctx.Input(2), "split_dim", input.Rank())
	if err = cmp.Or(err, kernelkit.CheckShape(ctx.Input(1), "size_splits", ctx.NumOutputs())); err != nil {
		return err
	}
	sizes, err := kernelkit.ScratchInts(ctx, ctx.Input(1))
	if err != nil {
		return err
	}
	if !completeSizes(sizes, input.Dim(axis)) {
		return status.Errorf(status.InvalidArgument, "size_splits %s, of which one may be -1, must add up to axis %d of shape %s",
			ctx.Input(1), axis, input.Shape())
	}
	shape, start := kernelkit.CopyShape(input.Shape()...), 0
	for i, size := range sizes {
		shape[axis] = size
		if err := cut(ctx, i, shape, input, axis, start, size); err != nil {
			return err
		}
		start += size
	}
	return nil
}

// completeSizes replaces a -1 by what the other sizes leave of total, and reports whether they add up.
func completeSizes(sizes []int, total int) bool {
	unknown := slices.Index(sizes, -1)
	for i, size := range sizes {
		if i == unknown {
			continue
		}
		if size < 0 || size > total {
			return false
		}
		total -= size
	}
	if unknown >= 0 {
		sizes[unknown] = total
	}
	return unknown >= 0 || total == 0
}

type unpack struct{ axis int }

func newUnpack(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(unpack)
	return k, c.GetAttr("axis", &k.axis)
}

func (k *unpack) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	axis, err := kernelkit.Axis(k.axis, input.Rank())
	if err != nil {
		return err
	}
	if input.Dim(axis) != ctx.NumOutputs() {
		return status.Errorf(status.InvalidArgument, "cannot unpack axis %d of shape %s into %d tensors",
			axis, input.Shape(), ctx.NumOutputs())
	}
	shape := append(kernelkit.CopyShape(input.Shape()[:axis]...), input.Shape()[axis+1:]...)
	for i := range ctx.NumOutputs() {
		if err := cut(ctx, i, shape, input, axis, i, 1); err != nil {
			return err
		}
	}
	return nil
}
