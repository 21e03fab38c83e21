package arrayops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

func init() {
	kernelkit.DefineFunc(opmeta.Op("Fill").Input("dims: index_type", "value: T").Output("output: T").
		Attr("T: type", "index_type: {int32, int64} = DT_INT32").Shape(kernelkit.ShapeIn(0)), fill)
	kernelkit.DefineFunc(opmeta.Op("Empty").Input("shape: int32").Output("output: dtype").
		Attr("dtype: type", "init: bool = false").Stateful().Shape(kernelkit.ShapeIn(0)), empty)
	kernelkit.DefineFunc(opmeta.Op("ZerosLike").Input("x: T").Output("y: T").Attr("T: type").
		Traits(opmeta.Elementwise|opmeta.Infallible), zerosLike,
		fallback.TypeConstraint("T", kernelkit.Values...))
	kernelkit.DefineFunc(opmeta.Op("OnesLike").Input("x: T").Output("y: T").
		Attr("T: {bfloat16, half, float, double, int8, uint8, int16, uint16, int32, uint32, int64, uint64, complex64, complex128, bool}").
		Traits(opmeta.Elementwise|opmeta.Infallible), onesLike)
	kernelkit.Define(opmeta.Op("OneHot").Input("indices: TI", "depth: int32", "on_value: T", "off_value: T").Output("output: T").
		Attr("axis: int = -1", "T: type", "TI: {uint8, int8, int32, int64} = DT_INT64").Shape(oneHotShape), newOneHot)
}

func oneHotShape(c *opmeta.ShapeContext) opmeta.Fact {
	return c.Input(0).Splice(c.IntAttr("axis"), 0, c.Input(1).Element())
}

func fill(ctx *fallback.OpKernelContext) error {
	sizes, value := ctx.Input(0), ctx.Input(1)
	if err := checkSizes(sizes, "dims"); err != nil {
		return err
	}
	if value.Len() != 1 || value.Rank() > 1 {
		return status.Errorf(status.InvalidArgument, "value must be a scalar, got shape %s", value.Shape())
	}
	out, err := ctx.AllocateOutput(0, kernelkit.SmallInts(sizes))
	if err != nil {
		return err
	}
	return strided.Fill(ctx, out, value)
}

// empty gives zeros even without "init", so that one call never sees what another left in memory.
func empty(ctx *fallback.OpKernelContext) error {
	if err := kernelkit.CheckRank(ctx.Input(0), "shape", 1); err != nil {
		return err
	}
	_, err := strided.Zeros(ctx, 0, kernelkit.SmallInts(ctx.Input(0)))
	return err
}

func zerosLike(ctx *fallback.OpKernelContext) error {
	out, err := ctx.ForwardOrAllocateOutput(0, ctx.Input(0).Shape(), 0)
	if err == nil {
		strided.Clear(out, 0, out.Len())
	}
	return err
}

func onesLike(ctx *fallback.OpKernelContext) error {
	out, err := ctx.ForwardOrAllocateOutput(0, ctx.Input(0).Shape(), 0)
	if err != nil {
		return err
	}
	return strided.Fill(ctx, out, kernelkit.One(out.DType()))
}

type oneHot struct{ axis int }

func newOneHot(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(oneHot)
	return k, c.GetAttr("axis", &k.axis)
}

func (k *oneHot) Compute(ctx *fallback.OpKernelContext) error {
	indices := ctx.Input(0)
	on := ctx.Input(2)
	off := ctx.Input(3)
	depth, err := kernelkit.Int(ctx.Input(1), "depth")
	if err = cmp.Or(err, kernelkit.CheckRank(on, "on_value", 0), kernelkit.CheckRank(off, "off_value", 0)); err != nil {
		return err
	}
	axis := k.axis
	if axis == -1 {
		axis = indices.Rank()
	}
	if axis < 0 || axis > indices.Rank() {
		return status.Errorf(status.InvalidArgument, "axis must be -1 or in [0, %d], got %d", indices.Rank(), axis)
	}
	out, err := ctx.AllocateOutput(0, appendWithAxis(kernelkit.CopyShape(), indices.Shape(), axis, depth))
	if err != nil || out.Len() == 0 {
		return err
	}
	places, err := kernelkit.ScratchInts(ctx, indices)
	if err = cmp.Or(err, strided.Fill(ctx, out, off)); err != nil {
		return err
	}
	inner := indices.Shape()[axis:].Len()
	for start := 0; start < len(places); start += inner {
		for i, index := range places[start : start+inner] {
			places[start+i] = -1
			if uint(index) < uint(depth) {
				places[start+i] = start*depth + index*inner + i
			}
		}
	}
	strided.Scatter(out, on, places, 1)
	return nil
}
