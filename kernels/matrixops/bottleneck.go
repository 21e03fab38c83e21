package matrixops

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/kernels/internal/conv"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpBottleneck, newBottleneck) }

// bottleneck is a fused 1×1 convolution and the fused depthwise one after it. All its weights are constant.
type bottleneck struct {
	convolution
	epilogue    gemm.Epilogue
	plan        *conv.Bottleneck
	filterShape tensor.Shape
	channels    int // of the input
}

type bottleneckKey struct{ expandActivation fused.Activation }

func newBottleneck(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.Bottleneck](c.Attrs())
	if err != nil {
		return nil, err
	}
	var constants []*tensor.Tensor
	take := func(input int) *tensor.Tensor {
		c.DropInput(input)
		constants = append(constants, c.ConstantInput(input))
		return c.ConstantInput(input)
	}
	filter := take(fused.WeightsInput)
	scale := take(fused.ScaleInput)
	bias := take(fused.BiasInput)
	expandFilter := take(fused.ExpandWeightsInput)
	expandScale := take(fused.ExpandScaleInput)
	expandBias := take(fused.ExpandShiftInput)
	if slices.Contains(constants, nil) {
		return nil, status.Errorf(status.InvalidArgument, "every input but the first must be constant")
	}
	misfits := func(t *tensor.Tensor) bool { return !fitsColumns(t.Len(), filter.Dim(2)) }
	if filter.Rank() != 4 || filter.Len() == 0 || !isMatrix(expandFilter) || !filter.Shape()[2:].Equal(tensor.Shape{expandFilter.Dim(-1), 1}) ||
		slices.ContainsFunc([]*tensor.Tensor{scale, bias, expandScale, expandBias}, misfits) {
		return nil, status.Errorf(status.InvalidArgument, "filters of shapes %s and %s do not suit each other, or their scales and biases", expandFilter.Shape(), filter.Shape())
	}
	k := &bottleneck{
		convolution: convolution{spec: op.Window, isDepthwise: true},
		epilogue:    withBias(paddedBias(bias), op.Activation),
		filterShape: slices.Clone(filter.Shape()),
		channels:    expandFilter.Dim(-2),
	}
	floats := tensor.Flat[float32]
	k.plan = fallback.Prepare(c, bottleneckKey{op.ExpandActivation}, constants, func() *conv.Bottleneck {
		expand := conv.Filter{Data: floats(expandFilter), Scale: floats(expandScale), In: k.channels, Out: filter.Dim(2)}
		depthwise := conv.Filter{Data: floats(filter), Scale: floats(scale), In: 1, Out: filter.Dim(2)}
		return conv.NewBottleneck(kernelkit.PackingKernels(c), expand, withBias(paddedBias(expandBias), op.ExpandActivation), depthwise)
	})
	return k, nil
}

func (k *bottleneck) Compute(ctx *fallback.OpKernelContext) error {
	in := ctx.Input(fused.DataInput)
	if in.Rank() != 4 || in.Dim(3) != k.channels {
		return status.Errorf(status.InvalidArgument, "input must be images of %d channels, got shape %s", k.channels, in.Shape())
	}
	g, f, err := k.resolve(tensor.Shape{in.Dim(0), in.Dim(1), in.Dim(2), k.filterShape[2]}, k.filterShape)
	if err != nil {
		return err
	}
	out, err := ctx.AllocateOutput(0, k.spec.AppendOutputShape(kernelkit.CopyShape(), &g, f.Out))
	if err != nil || out.Len() == 0 {
		return err
	}
	return k.plan.Run(ctx, conv.Call{
		Geometry: g, In: tensor.Flat[float32](in), Out: tensor.Flat[float32](out), OutStride: f.Out,
		Epilogue: k.epilogue,
	})
}
