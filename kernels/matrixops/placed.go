package matrixops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/kernels/internal/conv"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	fallback.RegisterKernel(fused.OpPlacedConv, newPlacedConvolution)
	fallback.RegisterKernel(fused.OpPlace, func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		op, err := fused.Read[fused.Place](c.Attrs())
		return place{op}, err
	})
}

type place struct{ fused.Place }

// noWhole stands for the position of the whole in the op that starts it.
const noWhole = -1

// outputWhole makes the output for a part of that shape. It continues the whole in an input.
func (p place) outputWhole(ctx *fallback.OpKernelContext, input int, part tensor.Shape) (*tensor.Tensor, error) {
	if len(part) != 4 || part[3] > p.Channels-p.First {
		return nil, status.Errorf(status.InvalidArgument, "a part of shape %s does not fit at channel %d of %d", part.String(), p.First, p.Channels)
	}
	shape := tensor.Shape{part[0], part[1], part[2], p.Channels}
	if input == noWhole {
		return ctx.AllocateOutput(0, shape)
	}
	whole := ctx.Input(input)
	if !whole.Shape().Equal(shape) {
		return nil, status.Errorf(status.InvalidArgument, "a part of shape %s cannot be concatenated into shape %s", part.String(), whole.Shape())
	}
	if out := ctx.ForwardInputToOutput(input, 0, shape); out != nil {
		return out, nil
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil {
		return nil, err
	}
	return out, strided.Copy(ctx, out, 0, whole, 0, strided.Run(whole.Len()))
}

// Compute copies a part that no convolution makes.
func (p place) Compute(ctx *fallback.OpKernelContext) error {
	part := ctx.Input(fused.PartInput)
	out, err := p.outputWhole(ctx, fused.WholeInput, part.Shape())
	if err != nil || part.Len() == 0 {
		return err
	}
	pixels := strided.Axis{Size: part.Len() / part.Dim(3), DstStep: p.Channels, SrcStep: part.Dim(3)}
	return strided.Copy(ctx, out, p.First, part, 0, pixels, strided.Run(part.Dim(3)))
}

type placedConvolution struct {
	*forward
	place      place
	wholeInput int
}

func newPlacedConvolution(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.PlacedConv](c.Attrs())
	if err != nil {
		return nil, err
	}
	k := placedConvolution{place: place{op.Place}, wholeInput: noWhole}
	if op.Continues {
		k.wholeInput = fused.ConvWholeInput
	}
	convolution := fused.Conv{Epilogue: fused.Epilogue{Activation: op.Activation}, Window: op.Window, InputShape: op.InputShape}
	k.forward, err = newFusedForward(c, fused.Planar, convolution)
	return k, err
}

func (k placedConvolution) Compute(ctx *fallback.OpKernelContext) error {
	g, f, err := k.resolveInputs(ctx)
	if err != nil {
		return err
	}
	plan, err := k.plan(ctx, &g, f)
	if err != nil {
		return err
	}
	bias, err := k.bias(ctx)
	if err != nil {
		return err
	}
	out, err := k.place.outputWhole(ctx, k.wholeInput, k.spec.AppendOutputShape(kernelkit.CopyShape(), &g, f.Out))
	if err != nil || out.Len() == 0 {
		return err
	}
	return plan.Run(ctx, conv.Call{
		Geometry: g, In: tensor.Flat[float32](ctx.Input(fused.DataInput)), Out: tensor.Flat[float32](out)[k.place.First:], OutStride: k.place.Channels,
		Epilogue: withBias(bias, k.activation),
	})
}
