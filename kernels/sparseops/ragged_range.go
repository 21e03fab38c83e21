package sparseops

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const name = "RaggedRange"
	opmeta.Register(opmeta.Op(name).Input("starts: T", "limits: T", "deltas: T").Output("rt_nested_splits: Tsplits", "rt_dense_values: T").
		Attr("T: {bfloat16, float, double, int32, int64} = DT_INT32", splitsType))
	fallback.RegisterKernel(name, kernelkit.ViaFloat32, kernelkit.For[tensor.BF16]())
	fallback.RegisterKernel(name, ranges[float32](countFloats[float32]).factory, kernelkit.For[float32]())
	fallback.RegisterKernel(name, ranges[float64](countFloats[float64]).factory, kernelkit.For[float64]())
	fallback.RegisterKernel(name, ranges[int32](countIntegers[int32]).factory, kernelkit.For[int32]())
	fallback.RegisterKernel(name, ranges[int64](countIntegers[int64]).factory, kernelkit.For[int64]())
}

// ranges counts the steps from start to limit, which lies in the direction of delta.
type ranges[T tensor.Real] func(start, limit, delta T) int

func countFloats[T tensor.Float](start, limit, delta T) int {
	if steps := math.Ceil(float64((limit - start) / delta)); steps < math.MaxInt {
		return int(steps)
	}
	return math.MaxInt
}

func countIntegers[T tensor.Signed](start, limit, delta T) int {
	distance := uint64(limit) - uint64(start)
	step := uint64(delta)
	if delta < 0 {
		distance, step = -distance, -step
	}
	return int(min((distance-1)/step+1, math.MaxInt))
}

func (count ranges[T]) factory(*fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	return count, nil
}

func (count ranges[T]) Compute(ctx *fallback.OpKernelContext) error {
	height, err := commonLength(ctx.Inputs())
	if err != nil {
		return err
	}
	splits, err := kernelkit.ScratchZeros(ctx, height+1)
	if err != nil {
		return err
	}
	at := func(input, row int) T { return tensor.Flat[T](ctx.Input(input))[row*ctx.Input(input).Rank()] }
	for row := range height {
		start := at(0, row)
		limit := at(1, row)
		delta := at(2, row)
		steps := 0
		if delta == 0 {
			return status.Errorf(status.InvalidArgument, "the delta of row %d is zero", row)
		}
		if delta > 0 && limit > start || delta < 0 && limit < start {
			steps = count(start, limit, delta)
		}
		splits[row+1] = kernelkit.AddSizes(splits[row], steps)
	}
	out, err := kernelkit.Output[T](ctx, 1, splits[height])
	if err != nil {
		return err
	}
	for row := range height {
		value, delta := at(0, row), at(2, row)
		for i := splits[row]; i < splits[row+1]; i++ {
			out[i], value = value, value+delta
		}
	}
	return outputVector(ctx, 0, splits)
}

// commonLength returns the length of the vectors among some scalars and vectors, or 1 if there are none.
func commonLength(tensors []*tensor.Tensor) (int, error) {
	length := -1
	for _, t := range tensors {
		if t.Rank() == 0 {
			continue
		}
		if t.Rank() > 1 || length >= 0 && t.Len() != length {
			return 0, status.Errorf(status.InvalidArgument,
				"starts, limits and deltas must be scalars or vectors of one length, got shape %s", t.Shape())
		}
		length = t.Len()
	}
	if length < 0 {
		return 1, nil
	}
	return length, nil
}
