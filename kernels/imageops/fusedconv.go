package imageops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	shared := []string{"mode: {'REFLECT', 'SYMMETRIC'}", "strides: list(int)", "padding: {'SAME', 'VALID'}"}
	opmeta.Register(opmeta.Op("FusedPadConv2D").Input("input: T", "paddings: int32", "filter: T").Output("output: T").
		Attr("T: {half, bfloat16, float, double}").Attr(shared...))
	opmeta.Register(opmeta.Op("FusedResizeAndPadConv2D").Input("input: T", "size: int32", "paddings: int32", "filter: T").Output("output: T").
		Attr("T: {half, float, double}", "resize_align_corners: bool = false").Attr(shared...))
	for _, name := range []string{"FusedPadConv2D", "FusedResizeAndPadConv2D"} {
		fallback.RegisterKernel(name, newPaddedConv, fallback.TypeConstraint("T", tensor.Float32, tensor.Float64))
		fallback.RegisterKernel(name, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
	}
}

// paddedConv runs the ops that were fused, one after the other. resize is nil for FusedPadConv2D.
type paddedConv struct {
	resize, pad, convolve *fallback.Kernel
	alignment             alignment
}

func newPaddedConv(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(paddedConv)
	attrs := c.Attrs()
	filter := c.NumInputs() - 1
	var resizeErr, padErr, convolveErr error
	if corners := attrs["resize_align_corners"]; corners != nil {
		k.alignment.corners = corners.GetB()
		k.resize, resizeErr = c.NewKernel(fallback.Node{Name: c.Name(), Op: "ResizeBilinear", Attrs: opmeta.Attrs{"T": attrs["T"], "align_corners": corners}})
	}
	k.pad, padErr = c.NewKernel(fallback.Node{Name: c.Name(), Op: "MirrorPad", Attrs: opmeta.Attrs{"T": attrs["T"], "mode": attrs["mode"]}})
	k.convolve, convolveErr = c.NewKernel(fallback.Node{
		Name: c.Name(), Op: "Conv2D",
		Attrs:     opmeta.Attrs{"T": attrs["T"], "strides": attrs["strides"], "padding": attrs["padding"]},
		Constants: []*tensor.Tensor{nil, c.ConstantInput(filter)},
	})
	if err := cmp.Or(resizeErr, padErr, convolveErr); err != nil {
		return nil, err
	}
	if !k.convolve.NeedsInput(1) {
		c.DropInput(filter)
	}
	return k, nil
}

func (k *paddedConv) Compute(ctx *fallback.OpKernelContext) (err error) {
	images := ctx.Input(0)
	paddings := ctx.Input(ctx.NumInputs() - 2)
	filter := ctx.Input(ctx.NumInputs() - 1)
	switch {
	case k.resize == nil:
	case images.DType() == tensor.Float64:
		images, err = resizeFloat64(ctx, k.alignment, images, ctx.Input(1))
	default:
		images, err = callForOne(ctx, k.resize, images, ctx.Input(1))
	}
	if err != nil {
		return err
	}
	if images, err = callForOne(ctx, k.pad, images, paddings); err != nil {
		return err
	}
	if images, err = callForOne(ctx, k.convolve, images, filter); err != nil {
		return err
	}
	ctx.SetOutput(0, images)
	return nil
}

func callForOne(ctx *fallback.OpKernelContext, kernel *fallback.Kernel, inputs ...*tensor.Tensor) (*tensor.Tensor, error) {
	outputs, err := ctx.Call(kernel, inputs...)
	if err != nil {
		return nil, err
	}
	return outputs[0], nil
}

// resizeFloat64 is ResizeBilinear without its rounding to float32.
func resizeFloat64(ctx *fallback.OpKernelContext, a alignment, images, size *tensor.Tensor) (*tensor.Tensor, error) {
	r, err := readResizing(images, size)
	if err != nil {
		return nil, err
	}
	resized, err := ctx.AllocateTemp(tensor.Float64, tensor.Shape{r.batch, r.outHeight, r.outWidth, r.channels})
	if err != nil {
		return nil, err
	}
	in := tensor.Flat[float64](images)
	out := tensor.Flat[float64](resized)
	down := a.step(r.inHeight, r.outHeight)
	across := a.step(r.inWidth, r.outWidth)
	return resized, ctx.ParallelFor(r.batch*r.outHeight, 3*float64(r.outRow()), func(lo, hi int) {
		for row := lo; row < hi; row++ {
			first := row / r.outHeight * r.inHeight
			y := blendAt(a.position(row%r.outHeight, down), r.inHeight)
			above := in[(first+y.low)*r.inRow():]
			below := in[(first+y.high)*r.inRow():]
			dst := out[row*r.outRow():]
			for column := range r.outWidth {
				x := blendAt(a.position(column, across), r.inWidth)
				left := x.low * r.channels
				right := x.high * r.channels
				t := float64(x.fraction)
				for c := range r.channels {
					dst[column*r.channels+c] = lerp(lerp(above[left+c], above[right+c], t), lerp(below[left+c], below[right+c], t), float64(y.fraction))
				}
			}
		}
	})
}
