package matrixops

import (
	"slices"
	"sync/atomic"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/conv"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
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
	isConstant, isExact bool
	packed              atomic.Pointer[packedFilter]
	// droppedShape is the shape of a filter that has been dropped.
	droppedShape tensor.Shape
}

type packedFilter struct {
	conv.Plan
	channels int
}

func plainForward(kind window.Convolution) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		geometry, err := readConvolution(c, kind)
		if err != nil {
			return nil, err
		}
		k := &forward{convolution: geometry, epilogue: noEpilogue(c)}
		if c.OutputDType(0) == tensor.Float32 {
			k.pack(c, tensor.PartialShape{})
		}
		return k, nil
	}
}

func fusedForward(kind window.Convolution) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		op, err := fused.Read[fused.Conv](c.Attrs())
		if err != nil {
			return nil, err
		}
		return newFusedForward(c, kind, op)
	}
}

func newFusedForward(c *fallback.OpKernelConstruction, kind window.Convolution, op fused.Conv) (*forward, error) {
	epilogue, err := newEpilogue(c, op.Epilogue)
	if err != nil {
		return nil, err
	}
	k := &forward{convolution: convolution{op.Window, kind.IsDepthwise}, epilogue: epilogue}
	k.pack(c, op.InputShape)
	return k, nil
}

// pack packs a constant filter and drops it, if the hint about the input allows.
func (k *forward) pack(c *fallback.OpKernelConstruction, hint tensor.PartialShape) {
	constants, scale := k.constantWeights(c)
	k.isConstant = constants != nil
	k.isExact = c.ExactMath()
	if !k.isConstant {
		return
	}
	filter := constants[0]
	g, f, ok := k.expect(hint, filter.Shape())
	if !ok || !fitsColumns(len(scale), f.Out) {
		return
	}
	f.Data = tensor.Flat[float32](filter)
	f.Scale = scale
	choice := k.choose(conv.Choose, f, &g)
	plan := fallback.Prepare(c, choice, constants, func() conv.Plan { return conv.NewPlan(kernelkit.PackingKernels(c), f, choice) })
	k.packed.Store(&packedFilter{plan, g.Channels})
	k.droppedShape = slices.Clone(filter.Shape())
	c.DropInput(fused.WeightsInput)
}

// choose picks the fastest algorithm that the host allows.
func (k *forward) choose(fastest func(*matrix.Kernels, conv.Filter, *window.Geometry) conv.Choice, f conv.Filter, g *window.Geometry) conv.Choice {
	if k.isExact {
		return conv.ChooseOnce(f, g)
	}
	return fastest(k.kernels, f, g)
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
		filterShape = ctx.Input(fused.WeightsInput).Shape()
	}
	return k.resolve(ctx.Input(fused.DataInput).Shape(), filterShape)
}

func (k *forward) Compute(ctx *fallback.OpKernelContext) error {
	g, f, err := k.resolveInputs(ctx)
	if err != nil {
		return err
	}
	in, err := k.channelsLast(ctx, ctx.Input(fused.DataInput))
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
			return plainConvolution{geometry: g, in: in, filter: ctx.Input(fused.WeightsInput), out: out, groupIn: f.In}.run(ctx)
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
	f.Data = tensor.Flat[float32](ctx.Input(fused.WeightsInput))
	if !k.isConstant {
		return conv.NewPlan(k.kernels, f, conv.ChooseOnce(f, g)), nil
	}
	// The choice must not depend on which input came first, or neither would the bits of an answer.
	plan = conv.NewPlan(k.kernels, f, k.choose(conv.ChooseForAnySize, f, g))
	k.packed.Store(&packedFilter{plan, g.Channels})
	return plan, nil
}
