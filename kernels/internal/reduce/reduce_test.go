package reduce

import (
	"math/rand/v2"
	"testing"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	sum := New(func(x []int64) (total int64) {
		for _, v := range x {
			total += v
		}
		return total
	}, func(dst, x, y []int64) {
		for i := range dst {
			dst[i] = x[i] + y[i]
		}
	})
	kernelkit.DefineFunc(opmeta.Op("Total").Input("x: int64", "axes: int32").Output("y: int64"), func(ctx *fallback.OpKernelContext) error {
		x := ctx.Input(0)
		axes, err := ParseAxes(ctx.Input(1), x.Rank())
		if err != nil {
			return err
		}
		out, err := kernelkit.Output[int64](ctx, 0, axes.AppendShape(nil, x.Shape(), true)...)
		if err != nil {
			return err
		}
		return sum.Reduce(ctx, out, tensor.Flat[int64](x), x.Shape(), axes)
	})
}

// totals adds each element of x to its place in a tensor of the given shape.
func totals(x *tensor.Tensor, shape tensor.Shape) *tensor.Tensor {
	want := kerneltest.Zeros(tensor.Int64, shape...)
	for position, v := range tensor.Flat[int64](x) {
		offset, stride := 0, 1
		for axis := x.Rank() - 1; axis >= 0; axis-- {
			offset += position % x.Dim(axis) % shape[axis] * stride
			stride, position = stride*shape[axis], position/x.Dim(axis)
		}
		tensor.Flat[int64](want)[offset] += v
	}
	return want
}

func TestEverySetOfAxes(t *testing.T) {
	env, random := kerneltest.NewEnvironment(t), rand.New(rand.NewPCG(1, 2))
	for _, shape := range []tensor.Shape{
		{}, {1}, {2, 0, 3}, {2, 3, 1, 4, 2, 3}, {2, 2*segmentElements + 1}, {2, 2*segmentRows + 1, 3}, {segmentRows + 1, stripCols + 1},
	} {
		x := kerneltest.Zeros(tensor.Int64, shape...)
		for i := range x.Len() {
			tensor.Flat[int64](x)[i] = random.Int64()
		}
		for set := range 1 << len(shape) {
			axes, left := []int32{}, kernelkit.CopyShape(shape...)
			for axis := range shape {
				if set>>axis&1 != 0 {
					axes, left[axis] = append(axes, int32(axis)), 1
				}
			}
			kerneltest.Op("Total", x, tensor.Vector(axes...)).In(env).Expect(t, totals(x, left))
		}
	}
}

func TestBadAxes(t *testing.T) {
	x := kerneltest.Zeros(tensor.Int64, 2, 3)
	kerneltest.Op("Total", x, tensor.Vector[int32](2)).ExpectError(t, status.InvalidArgument, "axis 2", "rank 2")
	kerneltest.Op("Total", x, tensor.Vector[int32](1, -1)).ExpectError(t, status.InvalidArgument, "axis 1 twice")
}
