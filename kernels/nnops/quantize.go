package nnops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const (
		bits      = "num_bits: int = 8"
		measured  = "range_given: bool = false"
		roundMode = "round_mode: {'HALF_TO_EVEN', 'HALF_UP'} = 'HALF_TO_EVEN'"
	)
	quantizeOp := func(version string) *opmeta.Builder {
		return opmeta.Op("QuantizeAndDequantize"+version).Input("input: T").Output("output: T").
			Attr("signed_input: bool = true", "T: {bfloat16, half, float, double}").SameShapeAs(0)
	}
	withRangeInputs := func(version string) *opmeta.Builder {
		return quantizeOp(version).Input("input_min: T", "input_max: T").Attr("narrow_range: bool = false", "axis: int = -1")
	}
	defineWithHalves(quantizeOp("").Attr(bits, measured, "input_min: float = 0", "input_max: float = 0"))
	defineWithHalves(withRangeInputs("V2").Attr(bits, measured, roundMode))
	defineWithHalves(withRangeInputs("V3").Input("num_bits: int32").Attr("range_given: bool = true"))
	defineWithHalves(withRangeInputs("V4").Attr(bits, measured, roundMode))
}

// wholeTensor is the axis that asks for one range.
const wholeTensor = -1

// quantizer rounds to the multiples of a step that an integer of some bits can count.
type quantizer[T tensor.Float] struct {
	loops                      *floatLoops[T]
	signed, narrow, rangeGiven bool
	bits, axis                 int
	low, high                  float32
	roundMode                  string
}

func newQuantizer[T tensor.Float](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &quantizer[T]{loops: newFloatLoops[T](kernelkit.Table(c)), axis: wholeTensor}
	var err error
	for _, attr := range []struct {
		name string
		dst  any
	}{
		{"signed_input", &k.signed}, {"narrow_range", &k.narrow}, {"range_given", &k.rangeGiven}, {"num_bits", &k.bits},
		{"axis", &k.axis}, {"input_min", &k.low}, {"input_max", &k.high}, {"round_mode", &k.roundMode},
	} {
		if c.HasAttr(attr.name) { // each version has only some
			err = cmp.Or(err, c.GetAttr(attr.name, attr.dst))
		}
	}
	return k, err
}

// levels returns the integers' range.
func (k *quantizer[T]) levels(ctx *fallback.OpKernelContext) (first, last T, err error) {
	bits, mostBits := k.bits, 62
	if ctx.NumInputs() > 3 {
		if bits, err = kernelkit.Int(ctx.Input(3), "num_bits"); err != nil {
			return 0, 0, err
		}
	}
	if k.signed {
		mostBits--
	}
	if bits < 1 || bits > mostBits {
		return 0, 0, status.Errorf(status.InvalidArgument, "num_bits must be between 1 and %d, got %d", mostBits, bits)
	}
	count := int64(1) << bits
	switch {
	case !k.signed:
		return 0, T(count - 1), nil
	case k.narrow:
		return T(1 - count/2), T(count/2 - 1), nil
	default:
		return T(-count / 2), T(count/2 - 1), nil
	}
}

func (k *quantizer[T]) Compute(ctx *fallback.OpKernelContext) (err error) {
	input := ctx.Input(0)
	job := quantizeJob[T]{inner: input.Len(), halfUp: k.roundMode == "HALF_UP"}
	channels := 1
	if k.axis != wholeTensor {
		if k.axis < 0 || k.axis >= input.Rank() {
			return status.Errorf(status.InvalidArgument, "axis must be -1 or below the rank %d, got %d", input.Rank(), k.axis)
		}
		channels = input.Dim(k.axis)
		job.inner = input.Shape()[k.axis+1:].Len()
	}
	if job.first, job.last, err = k.levels(ctx); err != nil {
		return err
	}
	job.in, job.out, err = inputAndOutput[T](ctx)
	if err != nil || len(job.out) == 0 {
		return err
	}
	bounds, err := fallback.Scratch[T](ctx, 2*channels)
	if err != nil {
		return err
	}
	job.lows, job.highs = bounds[:channels], bounds[channels:]
	if !k.rangeGiven {
		k.measure(&job)
	} else if err := k.readRanges(ctx, job.lows, job.highs); err != nil {
		return err
	}
	job.clamp = k.rangeGiven
	return fallback.Parallel(ctx, len(job.out), scalarCost, job)
}

func (k *quantizer[T]) measure(j *quantizeJob[T]) {
	fill(j.lows, T(math.Inf(1)))
	fill(j.highs, T(math.Inf(-1)))
	for plane := range len(j.in) / j.inner {
		c, values := plane%len(j.lows), j.in[plane*j.inner:][:j.inner]
		j.lows[c], j.highs[c] = min(j.lows[c], k.loops.smallest(values)), max(j.highs[c], k.loops.largest(values))
	}
}

func (k *quantizer[T]) readRanges(ctx *fallback.OpKernelContext, lows, highs []T) error {
	lows[0], highs[0] = T(k.low), T(k.high)
	if ctx.NumInputs() > 1 {
		shape := kernelkit.CopyShape()
		if k.axis != wholeTensor || ctx.Input(1).Rank() == 1 {
			shape = append(shape, len(lows))
		}
		if err := cmp.Or(kernelkit.CheckShape(ctx.Input(1), "input_min", shape...), kernelkit.CheckShape(ctx.Input(2), "input_max", shape...)); err != nil {
			return err
		}
		copy(lows, tensor.Flat[T](ctx.Input(1)))
		copy(highs, tensor.Flat[T](ctx.Input(2)))
	}
	for c, low := range lows {
		if low > highs[c] {
			return status.Errorf(status.InvalidArgument, "input_min %v is above input_max %v", low, highs[c])
		}
	}
	return nil
}

// quantizeJob rounds the elements of a tensor, seen as [outer, channels, inner].
type quantizeJob[T tensor.Float] struct {
	out, in, lows, highs []T
	inner                int
	first, last          T
	clamp, halfUp        bool
}

func (j quantizeJob[T]) Run(_, lo, hi int) {
	for lo < hi {
		plane := lo / j.inner
		end, c := min((plane+1)*j.inner, hi), plane%len(j.lows)
		j.round(j.out[lo:end], j.in[lo:end], j.lows[c], j.highs[c])
		lo = end
	}
}

// round takes the smallest step with which the levels cover both ends of the range.
func (j *quantizeJob[T]) round(out, in []T, low, high T) {
	lowScale, highScale := -lowest[T](), -lowest[T]()
	if j.first*low > 0 {
		lowScale = j.first / low
	}
	if j.last*high > 0 {
		highScale = j.last / high
	}
	scale, step := highScale, high/j.last
	if lowScale < highScale {
		scale, step = lowScale, low/j.first
		high = j.last * step
	} else {
		low = j.first * step
	}
	for i, x := range in {
		if j.clamp {
			x = max(min(x, high), low)
		}
		if j.halfUp {
			scaled := T(x * scale) //nolint:unconvert // Converting keeps the product from being fused with the sum.
			out[i] = T(math.Floor(float64(scaled+0.5))) * step
		} else {
			out[i] = T(math.RoundToEven(float64(x*scale))) * step
		}
	}
}
