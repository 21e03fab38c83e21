package mathops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const types = "T: {int32, int64, float, double}"
	opmeta.Register(opmeta.Op("Bucketize").Input("input: T").Output("output: int32").Attr(types, "boundaries: list(float)").
		Traits(infallible).CostPerElement(kernelkit.LoopOperations))
	opmeta.Register(opmeta.Op("HistogramFixedWidth").Input("values: T", "value_range: T", "nbins: int32").Output("out: dtype").
		Attr(types, "dtype: {int32, int64} = DT_INT32"))

	registerBinning[float32, float32]()
	registerBinning[float64, float64]()
	registerBinning[int32, float32]()
	registerBinning[int64, float32]()
}

// registerBinning takes the type F in which TensorFlow compares a T with a boundary.
func registerBinning[T tensor.Real, F tensor.Float]() {
	fallback.RegisterKernel("Bucketize", newBucketize[T, F], kernelkit.For[T]())
	fallback.RegisterKernel("HistogramFixedWidth", fallback.FactoryOf(histogram[T]), kernelkit.For[T]())
}

func newBucketize[T tensor.Real, F tensor.Float](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var boundaries []float32
	if err := c.GetAttr("boundaries", &boundaries); err != nil {
		return nil, err
	}
	if !slices.IsSorted(boundaries) {
		return nil, status.Errorf(status.InvalidArgument, "the boundaries must be sorted")
	}
	return &unary[T, int32]{cost: functionCost, loop: func(dst []int32, x []T) {
		for i, v := range x {
			lo, hi := 0, len(boundaries)
			for lo < hi {
				if middle := (lo + hi) / 2; F(v) < F(boundaries[middle]) {
					hi = middle
				} else {
					lo = middle + 1
				}
			}
			dst[i] = int32(lo)
		}
	}}, nil
}

func histogram[T tensor.Real](ctx *fallback.OpKernelContext) error {
	bins, err := kernelkit.Int(ctx.Input(2), "nbins")
	if err = cmp.Or(err, kernelkit.CheckShape(ctx.Input(1), "value_range", 2)); err != nil {
		return err
	}
	bounds := tensor.Flat[T](ctx.Input(1))
	if isValid := bounds[0] < bounds[1] && bins > 0; !isValid {
		return status.Errorf(status.InvalidArgument, "the range must ascend and nbins must be positive, got %v and %d", bounds, bins)
	}
	counts, err := fallback.Scratch[int](ctx, bins)
	if err != nil {
		return err
	}
	clear(counts)
	low := float64(bounds[0])
	width := float64(bounds[1])/float64(bins) - low/float64(bins)
	for _, v := range tensor.Flat[T](ctx.Input(0)) {
		if math.IsNaN(float64(v)) {
			return status.Errorf(status.InvalidArgument, "the values must not contain NaN")
		}
		bin := 0
		if position := (float64(v) - low) / width; position > 0 {
			bin = int(min(position, float64(bins-1)))
		}
		counts[bin]++
	}
	return kernelkit.SetInts(ctx, 0, counts, bins)
}
