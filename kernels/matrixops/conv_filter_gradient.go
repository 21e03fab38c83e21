package matrixops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

// filterGradient is the BackpropFilter ops, in plain loops. Only a signature that explains its weights has them.
type filterGradient struct{ convolution }

func plainFilterGradient(kind window.Convolution) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		geometry, err := readConvolution(c, kind)
		return &filterGradient{geometry}, err
	}
}

func (k *filterGradient) Compute(ctx *fallback.OpKernelContext) error {
	input, sizes, gradient := ctx.Input(0), ctx.Input(1), ctx.Input(2)
	if err := kernelkit.CheckShape(sizes, "filter_sizes", k.spec.Dims+2); err != nil {
		return err
	}
	result, err := ctx.AllocateOutput(0, kernelkit.SmallInts(sizes))
	if err != nil {
		return err
	}
	g, f, err := k.resolve(input.Shape(), result.Shape())
	if err != nil {
		return err
	}
	if err := kernelkit.CheckShape(gradient, "out_backprop", k.spec.AppendOutputShape(kernelkit.CopyShape(), &g, f.Out)...); err != nil {
		return err
	}
	clear(result.Bytes())
	input, inputErr := k.channelsLast(ctx, input)
	gradient, gradientErr := k.channelsLast(ctx, gradient)
	if err := cmp.Or(inputErr, gradientErr); err != nil {
		return err
	}
	p := plainConvolution{geometry: g, in: input, filter: result, out: gradient, groupIn: f.In}
	switch result.DType() {
	case tensor.Float32:
		return correlate[float32](ctx, p)
	case tensor.Float64:
		return correlate[float64](ctx, p)
	default:
		return correlate[int32](ctx, p)
	}
}

// correlate adds to the filter the product of each input and output that one of its weights connects.
func correlate[T float32 | float64 | int32](ctx *fallback.OpKernelContext, p plainConvolution) (err error) {
	g := &p.geometry
	in, filter, out := tensor.Flat[T](p.in), tensor.Flat[T](p.filter), tensor.Flat[T](p.out)
	tapLen := len(filter) / g.Taps()
	outChannels := tapLen / p.groupIn
	groupOut := outChannels / (g.Channels / p.groupIn)
	meet := func(inPixel, outPixel, tap int) {
		for channel, x := range in[inPixel*g.Channels:][:g.Channels] {
			first := channel / p.groupIn * groupOut
			row := filter[tap*tapLen+channel%p.groupIn*outChannels+first:][:groupOut]
			addScaled(row, x, out[outPixel*outChannels+first:][:groupOut])
		}
	}
	for pixel := 0; err == nil && pixel < g.Batch*g.OutPixels(); pixel++ {
		eachTap(g, pixel, meet)
		err = ctx.Context().Err()
	}
	return err
}
