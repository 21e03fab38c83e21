package matrixops

import (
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

// backward is the BackpropInput ops, which models use as transposed convolutions.
type backward struct {
	convolution
	kernels    *matrix.Kernels
	isConstant bool
	// packed is a constant filter, packed by the first call, which tells the count of groups.
	packed atomic.Pointer[packedTransposed]
}

type packedTransposed struct {
	*conv.Transposed
	channels int
}

func plainBackward(kind window.Convolution) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		geometry, err := readConvolution(c, kind)
		return &backward{convolution: geometry, kernels: matrix.For(kernelkit.Table(c)), isConstant: c.ConstantInput(fused.WeightsInput) != nil}, err
	}
}

func (k *backward) Compute(ctx *fallback.OpKernelContext) error {
	sizes := ctx.Input(0)
	filter := ctx.Input(fused.WeightsInput)
	gradient := ctx.Input(2)
	rank := k.spec.Dims + 2
	if sizes.Rank() != 1 || sizes.Len() > rank || gradient.Rank() != rank || filter.Rank() != rank {
		return status.Errorf(status.InvalidArgument, "input_sizes must be a vector of %d, and filter and out_backprop of that rank; got shapes %s, %s and %s",
			rank, sizes.Shape(), filter.Shape(), gradient.Shape())
	}
	shape := tensor.Shape(kernelkit.AppendInts(make([]int, 0, 5), sizes))
	if len(shape) == 2 && rank == 4 { // only the height and the width
		spatial := window.Geometry{Batch: gradient.Dim(0), Height: window.Axis{Out: shape[0]}, Width: window.Axis{Out: shape[1]}}
		shape = k.spec.AppendOutputShape(shape[:0], &spatial, filter.Dim(2))
	}
	g, f, err := k.resolve(shape, filter.Shape())
	if err != nil {
		return err
	}
	if err := kernelkit.CheckShape(gradient, "out_backprop", k.spec.AppendOutputShape(make(tensor.Shape, 0, 5), &g, f.Out)...); err != nil {
		return err
	}
	result, err := ctx.AllocateOutput(0, shape)
	if err != nil {
		return err
	}
	if result.Len() == 0 || gradient.Len() == 0 {
		clear(result.Bytes())
		return nil
	}
	if gradient, err = k.channelsLast(ctx, gradient); err != nil {
		return err
	}
	return k.inLayout(ctx, result, func(result *tensor.Tensor) error {
		if result.DType() != tensor.Float32 || f.In == 1 && g.Channels > 1 {
			return plainConvolution{geometry: g, in: result, filter: filter, out: gradient, groupIn: f.In, isBackward: true}.run(ctx)
		}
		packed := k.packed.Load()
		if packed == nil || packed.channels != g.Channels {
			f.Data = tensor.Flat[float32](filter)
			packed = (&packedTransposed{conv.NewTransposed(k.kernels, f, &g), g.Channels})
			if k.isConstant {
				k.packed.Store(packed)
			}
		}
		return packed.Run(ctx, &g, tensor.Flat[float32](result), tensor.Flat[float32](gradient))
	})
}
