package matrixops

import (
	"slices"
	"sync/atomic"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/conv"
	"github.com/kfrt/kfrt/kernels/internal/window"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// forward is Conv2D, Conv3D, DepthwiseConv2dNative and their fused forms.
//
// Packing a filter depends on the count of groups, which only the input's channels tell. If a hint gives
// them, a constant filter is packed at construction and dropped. Otherwise the first call packs it.
type forward struct {
	convolution
	epilogue
	isConstant bool
	packed     atomic.Pointer[packedFilter]
	// droppedShape is the shape of a filter that has been dropped.
	droppedShape tensor.Shape
}

type packedFilter struct {
	conv.Plan
	channels int
}

func newForward(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &forward{}
	var err error
	if k.convolution, err = readConvolution(c); err != nil {
		return nil, err
	}
	if c.OutputDType(0) != tensor.Float32 {
		return k, nil
	}
	if k.epilogue, err = newEpilogue(c); err != nil {
		return nil, err
	}
	constants, scale := k.constantWeights(c)
	if k.isConstant = constants != nil; !k.isConstant {
		return k, nil
	}
	var hint tensor.PartialShape
	if c.HasAttr("input_shape") {
		if err := c.GetAttr("input_shape", &hint); err != nil {
			return nil, err
		}
	}
	filter := constants[0]
	if g, f, ok := k.expect(hint, filter.Shape()); ok && fitsColumns(len(scale), f.Out) {
		f.Data, f.Scale = tensor.Flat[float32](filter), scale
		choice := conv.Choose(k.kernels, f, &g)
		k.packed.Store(&packedFilter{fallback.Prepare(c, choice, constants, func() conv.Plan { return conv.NewPlan(k.kernels, f, choice) }), g.Channels})
		k.droppedShape = slices.Clone(filter.Shape())
		c.DropInput(weightsInput)
	}
	return k, nil
}

// expect resolves the convolution of a likely input. It reports false if the channels are unknown.
func (k *forward) expect(hint tensor.PartialShape, filter tensor.Shape) (g window.Geometry, f conv.Filter, ok bool) {
	if len(filter) != 4 || k.spec.ChannelsFirst {
		return g, f, false
	}
	input := tensor.Shape{1, conv.LikelySide, conv.LikelySide, 0}
	if k.isDepthwise {
		input[3] = filter[2]
	}
	if len(hint.Dims) == len(input) {
		for axis, size := range hint.Dims {
			if size > 0 {
				input[axis] = size
			}
		}
	}
	g, f, err := k.resolve(input, filter)
	return g, f, err == nil
}

func (k *forward) resolveInputs(ctx *fallback.OpKernelContext) (window.Geometry, conv.Filter, error) {
	filterShape := k.droppedShape
	if filterShape == nil {
		filterShape = ctx.Input(weightsInput).Shape()
	}
	return k.resolve(ctx.Input(dataInput).Shape(), filterShape)
}

func (k *forward) Compute(ctx *fallback.OpKernelContext) error {
	g, f, err := k.resolveInputs(ctx)
	if err != nil {
		return err
	}
	in, err := k.channelsLast(ctx, ctx.Input(dataInput))
	if err != nil {
		return err
	}
	shape := k.spec.AppendOutputShape(make(tensor.Shape, 0, 5), &g, f.Out)
	if in.DType() != tensor.Float32 {
		out, err := ctx.AllocateOutput(0, shape)
		if err != nil || out.Len() == 0 {
			return err
		}
		return k.inLayout(ctx, out, func(out *tensor.Tensor) error {
			return plainConvolution{geometry: g, in: in, filter: ctx.Input(weightsInput), out: out, groupIn: f.In}.run(ctx)
		})
	}
	plan, err := k.plan(ctx, &g, f)
	if err != nil {
		return err
	}
	out, err := k.start(ctx, shape, plan.TakesResidual())
	if err == nil && out.tensor.Len() > 0 {
		err = k.inLayout(ctx, out.tensor, func(t *tensor.Tensor) error {
			floats := tensor.Flat[float32]
			return plan.Run(ctx, conv.Call{Geometry: g, In: floats(in), Out: floats(t), OutStride: f.Out, Epilogue: out.Epilogue})
		})
	}
	if err != nil {
		return err
	}
	return k.finish(ctx, &out)
}

func (k *forward) plan(ctx *fallback.OpKernelContext, g *window.Geometry, f conv.Filter) (plan conv.Plan, err error) {
	if f.Scale, err = k.scale(ctx, f.Out); err != nil {
		return nil, err
	}
	packed := k.packed.Load()
	switch {
	case packed != nil && packed.channels == g.Channels:
		return packed.Plan, nil
	case k.droppedShape != nil:
		return nil, status.Errorf(status.InvalidArgument, "the input has %d channels, but the model declares %d", g.Channels, packed.channels)
	}
	f.Data = tensor.Flat[float32](ctx.Input(weightsInput))
	if !k.isConstant {
		return conv.NewPlan(k.kernels, f, conv.ChooseOnce(f, g)), nil
	}
	// The choice must not depend on which input came first, or neither would the bits of an answer.
	plan = conv.NewPlan(k.kernels, f, conv.ChooseForAnySize(k.kernels, f, g))
	k.packed.Store(&packedFilter{plan, g.Channels})
	return plan, nil
}
