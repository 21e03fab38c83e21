package main

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("SoftShrink").Input("x: T").Output("y: T").
		Attr("T: {float, double}", "threshold: float = 0.5"))
	fallback.RegisterKernel("SoftShrink", newSoftShrink[float32], fallback.TypeConstraint("T", tensor.Float32))
	fallback.RegisterKernel("SoftShrink", newSoftShrink[float64], fallback.TypeConstraint("T", tensor.Float64))
}

// softShrink moves each element toward zero by the threshold, and no further.
type softShrink[T tensor.Float] struct{ threshold T }

func newSoftShrink[T tensor.Float](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(softShrink[T])
	return k, c.GetAttr("threshold", &k.threshold)
}

func (k *softShrink[T]) Compute(ctx *fallback.OpKernelContext) error {
	in := ctx.Input(0)
	out, err := ctx.ForwardOrAllocateOutput(0, in.Shape(), 0)
	if err != nil {
		return err
	}
	x, y := tensor.Flat[T](in), tensor.Flat[T](out)
	const nanosecondsPerElement = 1
	return ctx.ParallelFor(len(x), nanosecondsPerElement, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			y[i] = x[i] - min(max(x[i], -k.threshold), k.threshold)
		}
	})
}
