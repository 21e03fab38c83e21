package quantops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/ranges"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// TensorFlow's own ops describe a quantized tensor by the range of floats that its integers span.
func init() {
	shared := []string{
		"T: quantizedtype", "mode: {'MIN_COMBINED', 'MIN_FIRST', 'SCALED'} = 'MIN_COMBINED'", "narrow_range: bool = false", "axis: int = -1",
	}
	opmeta.Register(opmeta.Op("Dequantize").Input("input: T", "min_range: float", "max_range: float").Output("output: dtype").
		Attr(shared...).Attr("dtype: {bfloat16, float} = DT_FLOAT").SameShapeAs(0))
	opmeta.Register(opmeta.Op("QuantizeV2").Input("input: float", "min_range: float", "max_range: float").
		Output("output: T", "output_min: float", "output_max: float").Attr(shared...).
		Attr("round_mode: {'HALF_AWAY_FROM_ZERO', 'HALF_TO_EVEN'} = 'HALF_AWAY_FROM_ZERO'", "ensure_minimum_range: float = 0.01").
		SameShapeAs(0).CostPerElement(kernelkit.LoopOperations))
	fallback.RegisterKernel("Dequantize", kernelkit.ViaFloat32, fallback.TypeConstraint("dtype", tensor.BFloat16))
	registerRanges[int8](tensor.QInt8)
	registerRanges[uint8](tensor.QUint8)
	registerRanges[int16](tensor.QInt16)
	registerRanges[uint16](tensor.QUint16)
	registerRanges[int32](tensor.QInt32)
}

func registerRanges[T level](dtype tensor.DType) {
	factory := func(compute func(*rangeKernel[T], *fallback.OpKernelContext) error) fallback.Factory {
		return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			scheme, err := ranges.Read(c.Attrs())
			k := &rangeKernel[T]{scheme}
			return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(k, ctx) }), err
		}
	}
	levels := fallback.TypeConstraint("T", dtype)
	fallback.RegisterKernel("Dequantize", factory((*rangeKernel[T]).dequantize), levels, fallback.TypeConstraint("dtype", tensor.Float32))
	fallback.RegisterKernel("QuantizeV2", factory((*rangeKernel[T]).quantize), levels)
}

type rangeKernel[T level] struct{ ranges.Scheme }

// channels checks the ranges, and tells which elements share one.
func (k *rangeKernel[T]) channels(ctx *fallback.OpKernelContext) (s sharing, lows, highs []float32, err error) {
	x := ctx.Input(0)
	s = sharing{length: 1, inner: x.Len()}
	if k.Axis != ranges.WholeTensor {
		if k.Axis < 0 || k.Axis >= x.Rank() {
			return s, nil, nil, status.Errorf(status.InvalidArgument, "axis must be -1 or below the rank %d, got %d", x.Rank(), k.Axis)
		}
		s = sharing{length: x.Dim(k.Axis), inner: x.Shape()[k.Axis+1:].Len()}
	}
	lows = tensor.Flat[float32](ctx.Input(1))
	highs = tensor.Flat[float32](ctx.Input(2))
	if len(lows) != s.length || len(highs) != s.length {
		err = status.Errorf(status.InvalidArgument, "min_range and max_range must have %d elements, got %d and %d", s.length, len(lows), len(highs))
	}
	return s, lows, highs, err
}

func (k *rangeKernel[T]) dequantize(ctx *fallback.OpKernelContext) error {
	s, lows, highs, err := k.channels(ctx)
	if err != nil {
		return err
	}
	out, err := kernelkit.Output[float32](ctx, 0, ctx.Input(0).Shape()...)
	if err != nil {
		return err
	}
	levels := tensor.Flat[T](ctx.Input(0))
	for i := 0; i < len(out); {
		channel, end := s.run(i)
		line := k.Line(lows[channel], highs[channel])
		for ; i < end; i++ {
			out[i] = line.At(float32(levels[i]))
		}
	}
	return nil
}

func (k *rangeKernel[T]) quantize(ctx *fallback.OpKernelContext) error {
	s, lows, highs, err := k.channels(ctx)
	if err != nil {
		return err
	}
	shape := kernelkit.CopyShape()
	if s.length != 1 { // TensorFlow gives scalars for an axis of one channel too.
		shape = append(shape, s.length)
	}
	out, outErr := kernelkit.Output[T](ctx, 0, ctx.Input(0).Shape()...)
	usedLows, lowsErr := kernelkit.Output[float32](ctx, 1, shape...)
	usedHighs, highsErr := kernelkit.Output[float32](ctx, 2, shape...)
	if err := cmp.Or(outErr, lowsErr, highsErr); err != nil {
		return err
	}
	for channel, low := range lows {
		if highs[channel] < low {
			return status.Errorf(status.InvalidArgument, "max_range %v is below min_range %v", highs[channel], low)
		}
		rounding := k.Rounding(low, highs[channel])
		usedLows[channel], usedHighs[channel] = rounding.Low, rounding.High
	}
	floats := tensor.Flat[float32](ctx.Input(0))
	for i := 0; i < len(out); {
		channel, end := s.run(i)
		rounding := k.Rounding(lows[channel], highs[channel])
		for ; i < end; i++ {
			out[i] = T(rounding.Level(floats[i]))
		}
	}
	return nil
}
