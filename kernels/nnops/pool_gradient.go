package nnops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// Heat maps such as Grad-CAM's take gradients inside a signature.
func init() {
	const volumeTypes = "T: {half, bfloat16, float} = DT_FLOAT"
	ofMaximum := func(name, inputType string) *opmeta.Builder {
		return opmeta.Op(name).Input("orig_input: "+inputType, "orig_output: "+inputType, "grad: T").Output("output: T").SameShapeAs(0)
	}
	ofAverage := func(name string) *opmeta.Builder {
		return opmeta.Op(name).Input("orig_input_shape: int32", "grad: T").Output("output: T").Attr(floatTypes).Shape(kernelkit.ShapeIn(0))
	}
	defineWithHalves(ofMaximum("MaxPoolGrad", "T").Attr(imageWindow...).
		Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}", "explicit_paddings: list(int) = []", imageFormats, realTypes+" = DT_FLOAT"))
	defineWithHalves(ofMaximum("MaxPoolGradV2", "T").Input("ksize: int32", "strides: int32").Attr(plainPadding, imageFormats, realTypes+" = DT_FLOAT"))
	defineWithHalves(ofMaximum("MaxPool3DGrad", "TInput").Attr(volumeWindow...).Attr(volumeTypes, "TInput"+volumeTypes[1:]))
	defineWithHalves(ofAverage("AvgPoolGrad").Attr(imageWindow...).Attr(plainPadding, imageFormats))
	defineWithHalves(ofAverage("AvgPool3DGrad").Attr(volumeWindow...))
	fallback.RegisterKernel("MaxPool3DGrad", poolGradientFactory[float32](poolKind{dims: 3}),
		kernelkit.For[float32](), fallback.TypeConstraint("TInput", tensor.Float32))
}

func registerPoolGradients[T tensor.Float]() {
	register[T](poolGradientFactory[T](poolKind{dims: 2}), "MaxPoolGrad", "MaxPoolGradV2")
	register[T](poolGradientFactory[T](poolKind{dims: 2, average: true}), "AvgPoolGrad")
	register[T](poolGradientFactory[T](poolKind{dims: 3, average: true}), "AvgPool3DGrad")
}

// poolGradient hands each output's gradient to the first maximum of its window, or shares it over the window.
type poolGradient[T tensor.Float] struct{ *pool[T] }

func poolGradientFactory[T tensor.Float](kind poolKind) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		forward, err := newPool[T](c, kind)
		return poolGradient[T]{forward}, err
	}
}

func (k poolGradient[T]) Compute(ctx *fallback.OpKernelContext) error {
	shape, gradient := ctx.Input(0).Shape(), ctx.Input(1)
	if !k.average {
		gradient = ctx.Input(2)
	} else if err := kernelkit.CheckShape(ctx.Input(0), "orig_input_shape", k.spec.Dims+2); err != nil {
		return err
	} else {
		shape = kernelkit.SmallInts(ctx.Input(0))
	}
	sizes, strides := k.sizes, k.strides
	if sizes == nil {
		sizes = kernelkit.SmallInts(ctx.Input(3))
		strides = kernelkit.SmallInts(ctx.Input(4))
	}
	out, err := kernelkit.Output[T](ctx, 0, shape...)
	if err != nil {
		return err
	}
	g, err := k.resolve(shape, sizes, strides)
	if err != nil {
		return err
	}
	if err := kernelkit.CheckShape(gradient, "grad", k.spec.AppendOutputShape(kernelkit.CopyShape(), &g, g.Channels)...); err != nil {
		return err
	}
	clear(out)
	if len(out) == 0 {
		return nil
	}
	if k.spec.ChannelsFirst {
		g.Batch *= g.Channels
		g.Channels = 1
	}
	return k.spread(ctx, &g, out, tensor.Flat[T](gradient))
}

func (k poolGradient[T]) spread(ctx *fallback.OpKernelContext, g *window.Geometry, out, gradient []T) error {
	taps, err := fallback.Scratch[int](ctx, mostTaps(g))
	for pixel := 0; err == nil && pixel < g.Batch*g.OutPixels(); pixel++ {
		taps = appendTaps(taps[:0], g, pixel)
		for channel, share := range gradient[pixel*g.Channels:][:g.Channels] {
			if k.average {
				for _, tap := range taps {
					out[tap+channel] += share / T(len(taps))
				}
			} else if len(taps) > 0 {
				k.giveToMaximum(out[channel:], tensor.Flat[T](ctx.Input(0))[channel:], taps, share)
			}
		}
		err = ctx.Context().Err()
	}
	return err
}

// giveToMaximum follows TensorFlow: the first of equal values wins in an image, and all do in a volume.
func (k poolGradient[T]) giveToMaximum(out, values []T, taps []int, share T) {
	const tie = 1e-5
	best := firstMaximum(values, taps)
	if k.spec.Dims == 2 {
		out[best] += share
		return
	}
	for _, tap := range taps {
		if values[best]-values[tap] < tie {
			out[tap] += share
		}
	}
}

func firstMaximum[T tensor.Float](values []T, taps []int) int {
	best := taps[0]
	for _, tap := range taps[1:] {
		if values[tap] > values[best] {
			best = tap
		}
	}
	return best
}
