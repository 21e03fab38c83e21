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

func init() {
	kernelkit.DefineFunc(opmeta.Op("Concat").Input("concat_dim: int32", "values: N * T").Output("output: T").
		Attr("N: int >= 2", "T: type").Shape(func(c *opmeta.ShapeContext) opmeta.Fact { return concatShape(c, c.Inputs[1:], c.Input(0)) }),
		func(ctx *fallback.OpKernelContext) error { return concat(ctx, ctx.Inputs()[1:], ctx.Input(0)) })
	kernelkit.DefineFunc(opmeta.Op("ConcatV2").Input("values: N * T", "axis: Tidx").Output("output: T").
		Attr("N: int >= 2", "T: type", "Tidx: {int32, int64} = DT_INT32").
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact {
			return concatShape(c, c.Inputs[:len(c.Inputs)-1], c.Input(-1))
		}),
		func(ctx *fallback.OpKernelContext) error {
			last := ctx.NumInputs() - 1
			return concat(ctx, ctx.Inputs()[:last], ctx.Input(last))
		})
	kernelkit.DefineFunc(opmeta.Op("ParallelConcat").Input("values: N * T").Output("output: T").
		Attr("N: int >= 1", "T: type", "shape: shape"),
		func(ctx *fallback.OpKernelContext) error {
			return concat(ctx, ctx.Inputs(), kernelkit.Zero(tensor.Int32))
		})
	kernelkit.DefineFunc(opmeta.Op("ConcatOffset").Input("concat_dim: int32", "shape: N * shape_type").Output("offset: N * shape_type").
		Attr("N: int >= 2", "shape_type: {int32, int64} = DT_INT32"), concatOffset)
	kernelkit.Define(opmeta.Op("Pack").Input("values: N * T").Output("output: T").Attr("N: int >= 1", "T: type", "axis: int = 0").
		Shape(packShape), newPack)
}

func concatShape(c *opmeta.ShapeContext, parts []opmeta.Fact, along opmeta.Fact) opmeta.Fact {
	axis, isKnown := along.Int()
	var whole opmeta.Fact
	var values []opmeta.Dim
	length := opmeta.Known(0)
	for _, part := range parts {
		whole = whole.Refine(part)
		length = c.Sum(length, part.Dim(axis))
		values = append(values, part.Elements()...)
	}
	switch {
	case !isKnown:
		return opmeta.OfRank(whole.Rank())
	case whole.Rank() == 1 && length.Is(len(values)):
		return opmeta.VectorOf(values)
	}
	return whole.Splice(axis, 1, length)
}

func packShape(c *opmeta.ShapeContext) opmeta.Fact {
	var item opmeta.Fact
	values := make([]opmeta.Dim, len(c.Inputs))
	for i, input := range c.Inputs {
		item = item.Refine(input)
		values[i] = input.Element()
	}
	packed := item.Splice(c.IntAttr("axis"), 0, opmeta.Known(len(values)))
	if packed.Rank() == 1 {
		return opmeta.VectorOf(values)
	}
	return packed
}

func concat(ctx *fallback.OpKernelContext, parts []*tensor.Tensor, axisTensor *tensor.Tensor) error {
	axis, err := axisInput(axisTensor, "the axis", parts[0].Rank())
	if err != nil {
		return err
	}
	shape := kernelkit.CopyShape(parts[0].Shape()...)
	shape[axis] = 0
	for i, part := range parts {
		if !equalBesideAxis(part.Shape(), shape, axis) {
			return status.Errorf(status.InvalidArgument, "shapes may differ only on axis %d, but value 0 is %s and value %d is %s",
				axis, parts[0].Shape(), i, part.Shape())
		}
		shape[axis] = kernelkit.AddSizes(shape[axis], part.Dim(axis))
	}
	return join(ctx, parts, shape, axis)
}

func equalBesideAxis(a, b tensor.Shape, axis int) bool {
	return len(a) == len(b) && a[:axis].Equal(b[:axis]) && a[axis+1:].Equal(b[axis+1:])
}

// join makes the output, of the given shape, by laying parts side by side along an axis.
func join(ctx *fallback.OpKernelContext, parts []*tensor.Tensor, shape tensor.Shape, axis int) error {
	if len(parts) == 1 {
		return ctx.SetOutputView(0, parts[0], 0, shape)
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil || out.Len() == 0 {
		return err
	}
	rows := strided.Axis{Size: shape[:axis].Len(), DstStep: shape[axis:].Len()}
	offset := 0
	for _, part := range parts {
		width := part.Shape()[axis:].Len()
		rows.SrcStep = width
		if rows.Size == 1 && width <= kernelkit.StackRank { // the arithmetic of shapes is too small to plan
			tensor.Copy(out, offset, part, 0, width)
		} else if err := strided.Copy(ctx, out, offset, part, 0, rows, strided.Run(width)); err != nil {
			return err
		}
		offset += width
	}
	return nil
}

func concatOffset(ctx *fallback.OpKernelContext) error {
	first := kernelkit.SmallInts(ctx.Input(1))
	axis, err := axisInput(ctx.Input(0), "concat_dim", len(first))
	if err != nil {
		return err
	}
	offsets := kernelkit.CopyShape(first...)
	clear(offsets)
	for i, sizes := range ctx.Inputs()[1:] {
		shape := kernelkit.SmallInts(sizes)
		if sizes.Rank() != 1 || !equalBesideAxis(shape, first, axis) {
			return status.Errorf(status.InvalidArgument,
				"shapes must be vectors that differ only at %d, but shape 0 is %s and shape %d is %s",
				axis, ctx.Input(1), i, sizes)
		}
		if err := kernelkit.SetInts(ctx, i, offsets, len(offsets)); err != nil {
			return err
		}
		offsets[axis] += shape[axis]
	}
	return nil
}

type pack struct{ axis int }

func newPack(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(pack)
	return k, c.GetAttr("axis", &k.axis)
}

func (k *pack) Compute(ctx *fallback.OpKernelContext) error {
	first := ctx.Input(0)
	axis, err := kernelkit.Axis(k.axis, first.Rank()+1)
	if err = cmp.Or(err, ctx.ValidateInputsAreSameShape()); err != nil {
		return err
	}
	return join(ctx, ctx.Inputs(), appendWithAxis(kernelkit.CopyShape(), first.Shape(), axis, ctx.NumInputs()), axis)
}
