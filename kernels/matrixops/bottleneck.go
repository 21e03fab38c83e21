package matrixops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/conv"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(withEpilogue(opmeta.Op("_KfrtExpandDepthwise").Input("input: float", "filter: float")).
		Input("expand_filter: float", "expand_scale: float", "expand_bias: float").Output("output: float").
		Attr(planarWindow...).Attr("expand_activation: string = ''", "expand_alpha: float = 0"), newBottleneck)
}

// bottleneck is a fused 1×1 convolution and the fused depthwise one after it. All its weights are constant.
type bottleneck struct {
	convolution
	epilogue
	plan        *conv.Bottleneck
	filterShape tensor.Shape
	channels    int // of the input
}

type bottleneckKey struct {
	activation string
	alpha      float32
}

func newBottleneck(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var weights []*tensor.Tensor
	for i := weightsInput; i < c.NumInputs(); i++ {
		weights = append(weights, c.ConstantInput(i))
		c.DropInput(i)
	}
	if slices.Contains(weights, nil) {
		return nil, status.Errorf(status.InvalidArgument, "every input but the first must be constant")
	}
	filter, scale, bias, expandFilter, expandScale, expandBias := weights[0], weights[1], weights[2], weights[3], weights[4], weights[5]
	misfits := func(t *tensor.Tensor) bool { return !fitsColumns(t.Len(), filter.Dim(2)) }
	if filter.Rank() != 4 || filter.Len() == 0 || !isMatrix(expandFilter) || !filter.Shape()[2:].Equal(tensor.Shape{expandFilter.Dim(-1), 1}) ||
		slices.ContainsFunc([]*tensor.Tensor{scale, bias, expandScale, expandBias}, misfits) {
		return nil, status.Errorf(status.InvalidArgument, "filters of shapes %s and %s do not suit each other, or their scales and biases", expandFilter.Shape(), filter.Shape())
	}
	k := &bottleneck{filterShape: slices.Clone(filter.Shape()), channels: expandFilter.Dim(-2)}
	var key bottleneckKey
	err := cmp.Or(c.GetAttr("expand_activation", &key.activation), c.GetAttr("expand_alpha", &key.alpha))
	if err != nil {
		return nil, err
	}
	first := gemm.Epilogue{Bias: paddedBias(expandBias), Alpha: key.alpha}
	if first.Activation, err = kernelkit.ParseActivation(key.activation); err != nil {
		return nil, err
	}
	if k.convolution, err = readConvolution(c); err != nil {
		return nil, err
	}
	if k.epilogue, err = newEpilogue(c); err != nil {
		return nil, err
	}
	floats, expanded := tensor.Flat[float32], filter.Dim(2)
	k.plan = fallback.Prepare(c, key, weights, func() *conv.Bottleneck {
		return conv.NewBottleneck(k.kernels, conv.Filter{Data: floats(expandFilter), Scale: floats(expandScale), In: k.channels, Out: expanded},
			first, conv.Filter{Data: floats(filter), Scale: floats(scale), In: 1, Out: expanded})
	})
	return k, nil
}

func (k *bottleneck) Compute(ctx *fallback.OpKernelContext) error {
	in := ctx.Input(dataInput)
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
		Epilogue: gemm.Epilogue{Bias: k.constantBias, Activation: k.activation, Alpha: k.alpha},
	})
}
