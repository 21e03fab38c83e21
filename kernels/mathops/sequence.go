package mathops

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
	opmeta.Register(opmeta.Op("Range").Input("start: Tidx", "limit: Tidx", "delta: Tidx").Output("output: Tidx").
		Attr("Tidx: {" + floatTypes + ", " + signedTypes + ", uint16, uint32} = DT_INT32").Shape(rangeShape))
	opmeta.Register(opmeta.Op("LinSpace").Input("start: T", "stop: T", "num: Tidx").Output("output: T").Attr(typeAttr(floatTypes), indexAttr).
		Shape(kernelkit.RankShape(1)))

	registerRange(countFloats[float32])
	registerRange(countFloats[float64])
	registerRange(countIntegers[int32])
	registerRange(countIntegers[int64])
	fallback.RegisterKernel("Range", kernelkit.ViaFloat32, fallback.TypeConstraint("Tidx", kernelkit.Halves...))
	register[float32]("LinSpace", fallback.FactoryOf(linSpace[float32]))
	register[float64]("LinSpace", fallback.FactoryOf(linSpace[float64]))
}

func rangeShape(c *opmeta.ShapeContext) opmeta.Fact {
	if !c.Input(2).Element().Is(1) {
		return opmeta.OfRank(1)
	}
	return opmeta.Shaped(c.Difference(c.Input(1).Element(), c.Input(0).Element()))
}

// registerRange takes the function that counts the elements of a valid range.
func registerRange[T tensor.Real](count func(start, limit, delta T) float64) {
	fallback.RegisterKernel("Range", fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error {
		var bounds [3]T
		for i, name := range [...]string{"start", "limit", "delta"} {
			// Old graphs pass vectors of one element.
			if input := ctx.Input(i); input.Len() != 1 || input.Rank() > 1 {
				return status.Errorf(status.InvalidArgument, "%s must be a scalar, got shape %s", name, input.Shape())
			}
			bounds[i] = tensor.Flat[T](ctx.Input(i))[0]
		}
		start := bounds[0]
		limit := bounds[1]
		delta := bounds[2]
		if arrives := delta > 0 && start <= limit || delta < 0 && start >= limit; !arrives {
			return status.Errorf(status.InvalidArgument, "steps of %v do not lead from %v to %v", delta, start, limit)
		}
		n := count(start, limit, delta)
		if math.IsNaN(n) || n >= math.MaxInt {
			return status.Errorf(status.InvalidArgument, "the range from %v to %v in steps of %v has too many elements", start, limit, delta)
		}
		out, err := kernelkit.Output[T](ctx, 0, int(n))
		fillSteps(out, start, delta)
		return err
	}), fallback.TypeConstraint("Tidx", tensor.DTypeOf[T]()))
}

func countFloats[T tensor.Float](start, limit, delta T) float64 {
	return math.Ceil(float64((limit - start) / delta))
}

// countIntegers works in uint64, which holds the distance between any two integers.
func countIntegers[T tensor.Signed](start, limit, delta T) float64 {
	if start == limit {
		return 0
	}
	distance := uint64(limit) - uint64(start)
	step := uint64(delta)
	if delta < 0 {
		distance, step = -distance, -step
	}
	return float64((distance-1)/step + 1)
}

func fillSteps[T tensor.Real](dst []T, start, step T) {
	for i := range dst {
		dst[i] = start + T(T(i)*step) //nolint:unconvert // It forbids a fused multiply-add, which rounds differently.
	}
}

func linSpace[T tensor.Float](ctx *fallback.OpKernelContext) error {
	start, startErr := kernelkit.Scalar[T](ctx.Input(0), "start")
	stop, stopErr := kernelkit.Scalar[T](ctx.Input(1), "stop")
	n, countErr := kernelkit.Int(ctx.Input(2), "num")
	if err := cmp.Or(startErr, stopErr, countErr); err != nil {
		return err
	}
	if n <= 0 {
		return status.Errorf(status.InvalidArgument, "num must be positive, got %d", n)
	}
	out, err := kernelkit.Output[T](ctx, 0, n)
	if err != nil {
		return err
	}
	fillSteps(out, start, (stop-start)/T(n-1))
	out[n-1] = stop
	out[0] = start
	return nil
}
