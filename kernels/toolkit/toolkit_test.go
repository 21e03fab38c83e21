package toolkit_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/toolkit"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func define(op *opmeta.Builder, name string, factory fallback.Factory) {
	opmeta.Register(op.Output("y: float"))
	fallback.RegisterKernel(name, factory)
}

func init() {
	define(opmeta.Op("MulAdd").Input("x: float", "s: float", "z: float").Elementwise(), "MulAdd",
		func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			m := toolkit.NewMath(c)
			return toolkit.Elementwise(5, func(b toolkit.Block[float32]) {
				m.Mul(b.Spare, b.In[0], b.In[1])
				m.Add(b.Out, b.Spare, b.In[2])
			}), nil
		})
	// The product with [x, h], row by row in a parallel loop.
	define(opmeta.Op("Joined").Input("x: float", "h: float", "w: float", "b: float"), "Joined",
		func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			dense := toolkit.NewDense(c, 2, 3)
			return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
				whole, err := dense.Product(ctx, nil)
				if err != nil {
					return err
				}
				y, err := whole.AllocateOutput(ctx, 0, ctx.Input(0))
				if err != nil {
					return err
				}
				upper, lower := whole.Split(ctx.Input(0).Dim(1))
				x, h := tensor.Flat[float32](ctx.Input(0)), tensor.Flat[float32](ctx.Input(1))
				return ctx.ParallelFor(ctx.Input(0).Dim(0), 1e4, func(lo, hi int) {
					sums := y[lo*whole.Columns() : hi*whole.Columns()]
					upper.RunSerial(sums, x[lo*upper.Depth():hi*upper.Depth()])
					lower.Plus(sums).Then(toolkit.LeakyRelu(0.5)).RunSerial(sums, h[lo*lower.Depth():hi*lower.Depth()])
				})
			}), nil
		})
}

func floats(t *testing.T, values []float32, dims ...int) *tensor.Tensor {
	result, err := tensor.FromSlice(values, dims...)
	require.NoError(t, err)
	return result
}

func TestElementwiseBroadcasts(t *testing.T) {
	const rows, cols = 70, 90
	x, scale, shift := kerneltest.Random[float32](1, rows, cols), kerneltest.Random[float32](2, rows, 1), kerneltest.Random[float32](3, cols)
	want := make([]float32, rows*cols)
	for i := range want {
		want[i] = float32(tensor.Flat[float32](x)[i]*tensor.Flat[float32](scale)[i/cols]) + tensor.Flat[float32](shift)[i%cols]
	}
	call := kerneltest.Op("MulAdd", x, scale, shift)
	call.Expect(t, floats(t, want, rows, cols))
	assert.Zero(t, call.Allocations(t))
	kerneltest.Op("MulAdd", x, shift, tensor.Vector[float32](1, 2)).ExpectError(t, status.InvalidArgument, "incompatible")
}

func TestSplitProductsInAParallelLoop(t *testing.T) {
	for _, size := range [][4]int{{9, 5, 7, 37}, {1, 3, 0, 16}, {30, 0, 4, 1}, {2, 2, 2, 0}} {
		rows, width, units, cols := size[0], size[1], size[2], size[3]
		x, h := kerneltest.Random[float32](1, rows, width), kerneltest.Random[float32](2, rows, units)
		w, b := kerneltest.Random[float32](3, width+units, cols), kerneltest.Random[float32](4, cols)
		want := make([]float32, rows*cols)
		for i := range want {
			row, col := i/cols, i%cols
			sum := tensor.Flat[float32](b)[col]
			for d, value := range slices.Concat(tensor.Flat[float32](x)[row*width:][:width], tensor.Flat[float32](h)[row*units:][:units]) {
				sum += value * tensor.Flat[float32](w)[d*cols+col]
			}
			want[i] = max(sum, sum/2)
		}
		call := kerneltest.Op("Joined", x, h, w, b).Within(1e-5, 1e-5)
		call.Expect(t, floats(t, want, rows, cols))
		call.Constant(2, 3).Expect(t, floats(t, want, rows, cols))
	}
}

// inKernel runs body as a kernel with one output.
func inKernel(t *testing.T, body func(toolkit.Math, *fallback.OpKernelContext) error) ([]*tensor.Tensor, error) {
	env := kerneltest.NewEnvironment(t)
	env.Ops, env.Kernels = opmeta.NewRegistry(nil), fallback.NewRegistry(nil)
	require.NoError(t, env.Ops.Register(opmeta.Op("Body").Output("y: float")))
	require.NoError(t, env.Kernels.Register("Body", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		m := toolkit.NewMath(c)
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return body(m, ctx) }), nil
	}))
	return kerneltest.Op("Body").In(env).Try(t)
}

func TestViews(t *testing.T) {
	whole := toolkit.ViewOf(floats(t, []float32{0, 1, 2, 3, 4, 5}, 2, 3))
	copied := func(v toolkit.View, dims ...int) ([]float32, error) {
		outputs, err := inKernel(t, func(_ toolkit.Math, ctx *fallback.OpKernelContext) error {
			out, _ := ctx.AllocateOutput(0, dims)
			return toolkit.Copy(ctx, toolkit.ViewOf(out), v)
		})
		if err != nil {
			return nil, err
		}
		return tensor.Flat[float32](outputs[0]), nil
	}
	for _, c := range []struct {
		view toolkit.View
		dims []int
		want []float32
	}{
		{whole.Transpose(1, 0), []int{3, 2}, []float32{0, 3, 1, 4, 2, 5}},
		{whole.Stride(1, -2), []int{2, 2}, []float32{2, 0, 5, 3}},
		{whole.Stride(1, math.MinInt), []int{2, 1}, []float32{2, 5}},
		{whole.Slice(1, 1, 2), []int{2, 2}, []float32{1, 1, 4, 4}},
		{whole.Slice(0, 1, 2), []int{2, 1, 3}, []float32{3, 4, 5, 3, 4, 5}},
	} {
		got, err := copied(c.view, c.dims...)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	for _, bad := range []toolkit.View{whole.Slice(1, 2, 4), whole.Slice(2, 0, 0).Stride(0, 1), whole.Transpose(0, 0), whole.Stride(0, 0), whole.Transpose(1, 0)} {
		_, err := copied(bad, 2, 3)
		assert.Equal(t, status.InvalidArgument, status.CodeOf(err))
	}
}

func TestMath(t *testing.T) {
	_, err := inKernel(t, func(m toolkit.Math, ctx *fallback.OpKernelContext) error {
		x, y, dst := []float32{1, 4, 9}, []float32{2, 2, 10}, make([]float32, 3)
		expect := func(want ...float32) { assert.InDeltaSlice(t, want, dst, 1e-5) }
		for _, c := range []struct {
			routine func(dst, x, y []float32)
			want    []float32
		}{{m.Sub, []float32{-1, 2, -1}}, {m.Div, []float32{0.5, 2, 0.9}}, {m.Max, []float32{2, 4, 10}}, {m.Min, []float32{1, 2, 9}}} {
			c.routine(dst, x, y)
			expect(c.want...)
		}
		m.Sqrt(dst, x)
		expect(1, 2, 3)
		m.Log(dst, x)
		m.Softmax(dst, dst)
		expect(1.0/14, 4.0/14, 9.0/14)
		m.Affine(dst, x, 2, -4)
		m.Activate(dst, toolkit.Relu6())
		expect(0, 4, 6)
		assert.Equal(t, []float32{14, 9, 1, 100}, []float32{m.Sum(x), m.Largest(x), m.Smallest(x), m.Dot(x, y)})
		assert.Panics(t, func() { m.Add(dst[:2], x, y) })
		ctx.SetOutput(0, tensor.Scalar[float32](0))
		return nil
	})
	require.NoError(t, err)
}
