package matrixops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/conv"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// A concatenation of images along their channels can be a chain of these ops. Each writes one part into the
// whole that the one before has passed on, so the parts that convolutions make are never copied.
func init() {
	where := []string{"first_channel: int >= 0", "channels: int >= 1"}
	kernelkit.Define(withEpilogue(opmeta.Op("_KfrtPlacedConv2D").Input("input: float", "filter: float")).
		Input("whole: num_wholes * float").Output("output: float").
		Attr(planarWindow...).Attr(where...).Attr("input_shape: shape = { unknown_rank: true }", "num_wholes: int >= 0 = 0"), newPlacedConvolution)
	kernelkit.Define(opmeta.Op("_KfrtPlace").Input("part: float", "whole: float").Output("output: float").Attr(where...),
		func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) { return readPlace(c) })
}

// place is where a part's channels start among those of the whole.
type place struct{ first, channels int }

func readPlace(c *fallback.OpKernelConstruction) (p place, err error) {
	err = cmp.Or(c.GetAttr("first_channel", &p.first), c.GetAttr("channels", &p.channels))
	return p, err
}

// outputWhole makes the output for a part of that shape. It continues an input, if the node has that input.
func (p place) outputWhole(ctx *fallback.OpKernelContext, input int, part tensor.Shape) (*tensor.Tensor, error) {
	if len(part) != 4 || part[3] > p.channels-p.first {
		return nil, status.Errorf(status.InvalidArgument, "a part of shape %s does not fit at channel %d of %d", part.String(), p.first, p.channels)
	}
	shape := tensor.Shape{part[0], part[1], part[2], p.channels}
	if input >= ctx.NumInputs() {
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
	part := ctx.Input(0)
	out, err := p.outputWhole(ctx, 1, part.Shape())
	if err != nil || part.Len() == 0 {
		return err
	}
	pixels := strided.Axis{Size: part.Len() / part.Dim(3), DstStep: p.channels, SrcStep: part.Dim(3)}
	return strided.Copy(ctx, out, p.first, part, 0, pixels, strided.Run(part.Dim(3)))
}

type placedConvolution struct {
	*forward
	place place
}

func newPlacedConvolution(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	convolution, err := newForward(c)
	if err != nil {
		return nil, err
	}
	p, err := readPlace(c)
	return placedConvolution{convolution.(*forward), p}, err
}

func (k placedConvolution) Compute(ctx *fallback.OpKernelContext) error {
	const wholeInput = biasInput + 1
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
	out, err := k.place.outputWhole(ctx, wholeInput, k.spec.AppendOutputShape(kernelkit.CopyShape(), &g, f.Out))
	if err != nil || out.Len() == 0 {
		return err
	}
	return plan.Run(ctx, conv.Call{
		Geometry: g, In: tensor.Flat[float32](ctx.Input(dataInput)), Out: tensor.Flat[float32](out)[k.place.first:], OutStride: k.place.channels,
		Epilogue: gemm.Epilogue{Bias: bias, Activation: k.activation, Alpha: k.alpha},
	})
}
