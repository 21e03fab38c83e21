package mathops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/reduce"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const dataFormat = "data_format: {'NHWC', 'NCHW'} = 'NHWC'"
	opmeta.Register(opmeta.Op("BiasAdd").Input("value: T", "bias: T").Output("output: T").Attr("T: numbertype", dataFormat).
		SameShapeAs(0))
	opmeta.Register(opmeta.Op("BiasAddV1").Input("value: T", "bias: T").Output("output: T").Attr("T: numbertype").SameShapeAs(0))
	opmeta.Register(opmeta.Op("BiasAddGrad").Input("out_backprop: T").Output("output: T").Attr("T: numbertype", dataFormat))

	registerBias[float32]()
	registerBias[float64]()
	registerBias[int8]()
	registerBias[int16]()
	registerBias[int32]()
	registerBias[int64]()
	registerBias[uint8]()
	registerBias[uint16]()
	registerBias[uint32]()
	registerBias[uint64]()
	registerBias[complex64]()
	registerBias[complex128]()
}

func registerBias[T tensor.Number]() {
	register[T]("BiasAdd", newBiasAdd[T])
	register[T]("BiasAddV1", newBiasAdd[T])
	register[T]("BiasAddGrad", newBiasGradient[T])
}

// channelLayout says which axis holds the channels.
type channelLayout struct{ isChannelsFirst bool }

func channelLayoutOf(c *fallback.OpKernelConstruction) channelLayout {
	return channelLayout{string(c.Attrs()["data_format"].GetS()) == "NCHW"}
}

func (l channelLayout) axis(t *tensor.Tensor) (int, error) {
	if err := kernelkit.CheckMinRank(t, "the input", 2); err != nil || l.isChannelsFirst {
		return 1, err
	}
	return t.Rank() - 1, nil
}

type biasAdd[T tensor.Number] struct {
	layout channelLayout
	add    *broadcast.Binary[T, T]
}

func newBiasAdd[T tensor.Number](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	return &biasAdd[T]{channelLayoutOf(c), newBinary(c, "AddV2", loopCost, add[T])}, nil
}

func (k *biasAdd[T]) Compute(ctx *fallback.OpKernelContext) error {
	value := ctx.Input(0)
	axis, err := k.layout.axis(value)
	if err != nil {
		return err
	}
	if err := kernelkit.CheckShape(ctx.Input(1), "bias", value.Dim(axis)); err != nil {
		return err
	}
	shape := kernelkit.CopyShape(value.Dim(axis))
	for range value.Shape()[axis+1:] {
		shape = append(shape, 1)
	}
	return k.add.ComputeAs(ctx, shape)
}

type biasGradient[T tensor.Number] struct {
	layout channelLayout
	sum    *reduce.Reducer[T]
}

func newBiasGradient[T tensor.Number](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	return &biasGradient[T]{channelLayoutOf(c), newSum[T](c)}, nil
}

func (k *biasGradient[T]) Compute(ctx *fallback.OpKernelContext) error {
	gradient := ctx.Input(0)
	channelAxis, err := k.layout.axis(gradient)
	if err != nil {
		return err
	}
	var others reduce.Axes
	for axis := range gradient.Rank() {
		if axis != channelAxis {
			others.Add(axis)
		}
	}
	out, err := kernelkit.Output[T](ctx, 0, gradient.Dim(channelAxis))
	if err != nil {
		return err
	}
	return k.sum.Reduce(ctx, out, tensor.Flat[T](gradient), gradient.Shape(), others)
}
