package quantops_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// levels returns random integers of a dtype within bounds, a third of them at the bounds.
func levels[T int8 | uint8](random *rand.Rand, low, high int, dims ...int) *tensor.Tensor {
	values := make([]T, tensor.Shape(dims).Len())
	for i := range values {
		values[i] = T([]int{low, high, low + random.IntN(high-low+1)}[min(random.IntN(6), 2)])
	}
	return kerneltest.Tensor(values, dims...)
}

func float64s(t *testing.T, x *tensor.Tensor) []float64 {
	wide, err := interop.Convert(x, tensor.Float64)
	require.NoError(t, err)
	return tensor.Flat[float64](wide)
}

// convolution is a test's window, with the same padding on every side.
type convolution struct{ size, stride, dilation, padding int }

func (c convolution) call(op string, inputs ...*tensor.Tensor) kerneltest.Call {
	p := c.padding
	return kerneltest.Op(op, inputs...).Attr("strides", []int{1, c.stride, c.stride, 1}).Attr("dilations", []int{1, c.dilation, c.dilation, 1}).
		Attr("padding", "EXPLICIT").Attr("explicit_paddings", []int{0, 0, p, p, p, p, 0, 0})
}

// sums is the plain loop. A depthwise filter has one output for each channel.
func (c convolution) sums(t *testing.T, x, filter *tensor.Tensor, zero float64, zeros []float64, isDepthwise bool) (sums []float64, shape []int) {
	side := func(n int) int { return (n+2*c.padding-(c.size-1)*c.dilation-1)/c.stride + 1 }
	shape = []int{x.Dim(0), side(x.Dim(1)), side(x.Dim(2)), len(zeros)}
	in, weights, channels := float64s(t, x), float64s(t, filter), x.Dim(3)
	sums = make([]float64, tensor.Shape(shape).Len())
	for i := range sums {
		col, pixel := i%shape[3], i/shape[3]
		for depth := range c.size * c.size * channels {
			tap, channel := depth/channels, depth%channels
			row := pixel/shape[2]%shape[1]*c.stride + tap/c.size*c.dilation - c.padding
			column := pixel%shape[2]*c.stride + tap%c.size*c.dilation - c.padding
			if row < 0 || row >= x.Dim(1) || column < 0 || column >= x.Dim(2) || isDepthwise && channel != col {
				continue
			}
			weight := weights[depth*filter.Dim(3)+col%filter.Dim(3)]
			sums[i] += (in[((pixel/shape[2]/shape[1]*x.Dim(1)+row)*x.Dim(2)+column)*channels+channel] - zero) * (weight - zeros[col])
		}
	}
	return sums, shape
}

var windows = []convolution{{1, 1, 1, 0}, {1, 2, 1, 0}, {1, 1, 1, 1}, {3, 1, 1, 1}, {3, 2, 1, 0}, {2, 1, 2, 3}, {2, 3, 1, 1}}

func narrowed[T int32 | float32](values []float64, dims ...int) *tensor.Tensor {
	elements := make([]T, len(values))
	for i, value := range values {
		elements[i] = T(value)
	}
	return kerneltest.Tensor(elements, dims...)
}

func TestIntegerConvolutionsAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i, c := range windows {
		channels := []int{3, 8}[i%2]
		x := levels[int8](random, -128, 127, 2, 6, 7, channels)
		filter := levels[uint8](random, 0, 255, c.size, c.size, channels, 19)
		zeros := levels[uint8](random, 0, 255, 19)
		want, shape := c.sums(t, x, filter, -7, float64s(t, zeros), false)
		c.call(fused.OpIntegerConv, x, filter, tensor.Scalar[int8](-7), zeros).Constant(1, 3).Expect(t, narrowed[int32](want, shape...))
	}
}

func TestIntegerProductsAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const batches, rows, depth, cols = 2, 9, 300, 21
	for _, bound := range []int{32, 64, 127} {
		for _, shape := range [][]int{{depth, cols}, {batches, depth, cols}} {
			a, aZeros := levels[uint8](random, 0, 255, batches, rows, depth), levels[uint8](random, 0, 255, rows)
			b, bZeros := levels[int8](random, -bound-1, bound, shape...), levels[int8](random, -128, 127, cols)
			x, xZeros, w, wZeros := float64s(t, a), float64s(t, aZeros), float64s(t, b), float64s(t, bZeros)
			want := make([]float64, batches*rows*cols)
			for i := range want {
				row, col := i/cols, i%cols
				for k := range depth {
					want[i] += (x[row*depth+k] - xZeros[row%rows]) * (w[((row/rows*depth+k)*cols+col)%len(w)] - wZeros[col])
				}
			}
			kerneltest.Op(fused.OpIntegerMatMul, a, b, aZeros, bZeros).Constant(1, 3).Expect(t, narrowed[int32](want, batches, rows, cols))
		}
	}
}

// checkLevels allows either level where a value is next to a tie.
func checkLevels(t *testing.T, want []float64, got *tensor.Tensor, step, zero float64) {
	require.Equal(t, len(want), got.Len())
	for i, level := range tensor.Flat[uint8](got) {
		require.InDelta(t, min(max(want[i]/step+zero, 0), 255), level, 0.501, "element %d", i)
	}
}

func TestConvolutionsFromLevelsToLevels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, op := range []string{fused.OpQuantizedConv, fused.OpQuantizedDepthwise} {
		for _, c := range windows {
			const channels = 24
			isDepthwise := op == fused.OpQuantizedDepthwise
			x := levels[uint8](random, 0, 255, 2, 6, 7, channels)
			filter := levels[int8](random, -128, 127, c.size, c.size, channels, map[bool]int{true: 1, false: channels}[isDepthwise])
			zeros := levels[int8](random, -9, 9, channels)
			scales, biases := kerneltest.Random[float32](1, channels), kerneltest.Random[float32](2, channels)
			want, shape := c.sums(t, x, filter, 100, float64s(t, zeros), isDepthwise)
			inputs := []*tensor.Tensor{x, filter, scales, biases, zeros, tensor.Scalar[float32](1.0 / 8192), tensor.Scalar[uint8](100)}
			residual := levels[uint8](random, 0, 255, shape...)
			for i := range want {
				want[i] = want[i]/8192*float64(tensor.Flat[float32](scales)[i%channels]) + float64(tensor.Flat[float32](biases)[i%channels])
				if !isDepthwise {
					want[i] += (float64(residual.Bytes()[i]) - 60) / 64
				}
				want[i] = min(max(want[i], 0), 6)
			}
			types := []tensor.DType{}
			if !isDepthwise {
				inputs, types = append(inputs, residual), append(types, tensor.Uint8)
			}
			got := c.call(op, inputs...).Attr("Tresiduals", types).Attr("residual_step", 1.0/64).Attr("residual_zero", 60).Attr("activation", "Relu6").
				Attr("Tout", tensor.Uint8).Attr("output_step", 1.0/32).Attr("output_zero", 3).Constant(1, 2, 3, 4, 5, 6).Within(0, 1).Run(t)
			checkLevels(t, want, got[0], 1.0/32, 3)
		}
	}
}

// dynamicInputs returns the inputs of a layer with scales of 1, which finds its input's ranges.
func dynamicInputs(x, weights *tensor.Tensor, cols int) []*tensor.Tensor {
	return []*tensor.Tensor{x, weights, floats(slices.Repeat([]float32{1}, cols)...), floats(), tensor.Vector[int8](), floats(), tensor.Vector[uint8]()}
}

func TestEachImageIsRoundedOverItsOwnRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range windows {
		// Each pixel spans all the levels, so that rounding loses nothing.
		x := narrowed[float32](float64s(t, levels[uint8](random, 0, 255, 2, 6, 7, 5)), 2, 6, 7, 5)
		values := tensor.Flat[float32](x)
		for i := range values {
			if i%5 < 2 {
				values[i] = float32(255 * (i % 5))
			}
			values[i] = (values[i] - 55) * float32(1+1023*(2*i/len(values)))
		}
		filter := levels[int8](random, -32, 32, c.size, c.size, 5, 17)
		want, shape := c.sums(t, x, filter, 0, make([]float64, 17), false)
		c.call(fused.OpQuantizedConv, dynamicInputs(x, filter, 17)...).Constant(1, 2, 3, 4).Within(1e-6, 0).Expect(t, narrowed[float32](want, shape...))
	}
}

func TestRowsDoNotDisturbEachOther(t *testing.T) {
	nan, infinity := float32(math.NaN()), float32(math.Inf(1))
	x := kerneltest.Tensor([]float32{255, 3, nan, 1, 0, 0, infinity, 1, -255e30, -3e30}, 5, 2)
	inputs := dynamicInputs(x, kerneltest.Tensor([]int8{1, 2}, 2, 1), 1)
	kerneltest.Op(fused.OpQuantizedMatMul, inputs...).Within(1e-6, 0).Expect(t, kerneltest.Tensor([]float32{261, nan, 0, nan, -261e30}, 5, 1))
}

func TestResidualsBroadcastAndPrecedeTheActivation(t *testing.T) {
	inputs := dynamicInputs(kerneltest.Tensor([]float32{255, 3}, 1, 2), kerneltest.Tensor([]int8{1, 2}, 2, 1), 1)
	kerneltest.Op(fused.OpQuantizedMatMul, append(inputs, floats(-260, -271))...).Attr("activation", "LeakyRelu").Attr("alpha", 0.5).
		Within(0, 1e-4).Expect(t, kerneltest.Tensor([]float32{1, -5}, 1, 2))
}

func TestLargeProductsAreSplitWithoutAGap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range [][3]int{{1, 600, 530}, {150, 16, 40}, {9, 2100, 130}} {
		rows, depth, cols := size[0], size[1], size[2]
		a := kerneltest.Zeros(tensor.Uint8, rows, depth)
		b := levels[int8](random, -32, 32, depth, cols)
		want := make([]int32, rows*cols)
		for i := range want {
			k := i / cols * 29 % depth
			a.Bytes()[i/cols*depth+k] = 2
			want[i] = 2 * int32(tensor.Flat[int8](b)[k*cols+i%cols])
		}
		kerneltest.Op(fused.OpIntegerMatMul, a, b, tensor.Vector[uint8](), tensor.Vector[int8]()).Constant(1, 3).Expect(t, kerneltest.Tensor(want, rows, cols))
	}
}

func TestNarrowWeightsMeetFloats(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const depth, cols, block, blocks = 21, 37, 8, 3
	for _, bits := range []int{4, 8} {
		for _, rows := range []int{1, 7, 20} {
			x, residual := kerneltest.Random[float32](1, rows, depth), kerneltest.Random[float32](2, rows, cols)
			scales, zeros, bias := kerneltest.Random[float32](3, blocks*cols), kerneltest.Random[float32](4, blocks*cols), kerneltest.Random[float32](5, cols)
			weights := levels[uint8](random, 0, 1<<bits-1, depth, cols)
			a, s, z, b, want := float64s(t, x), float64s(t, scales), float64s(t, zeros), float64s(t, bias), float64s(t, residual)
			for i := range want {
				for k := range depth {
					step := k/block*cols + i%cols
					want[i] += a[i/cols*depth+k] * (float64(weights.Bytes()[k*cols+i%cols]) - z[step]) * s[step]
				}
				want[i] = max(want[i]+b[i%cols], 0)
			}
			kerneltest.Op(fused.OpNarrowMatMul, x, weights, scales, bias, zeros, residual).Attr("bits", bits).Attr("block_size", block).
				Attr("activation", "Relu").Constant(1, 2, 3, 4).Within(1e-5, 1e-3).Expect(t, narrowed[float32](want, rows, cols))

			perBlock := kerneltest.Op(fused.OpBlockMatMul, x, levels[uint8](random, 0, 255, cols, blocks, block*bits/8), scales, zeros).
				Attr("bits", bits).Attr("block_size", block).Attr("depth", depth).Within(1e-5, 1e-3)
			perBlock.Constant(1, 2, 3).Expect(t, perBlock.Run(t)...)
		}
	}
}

func TestRoundRows(t *testing.T) {
	kerneltest.Op(fused.OpRoundRows, kerneltest.Tensor([]float32{-127, 2.5, 254, 3}, 2, 2)).Expect(t, kerneltest.Tensor([]float32{-127, 2, 254, 4}, 2, 2))
}

func TestLayersRefuseWhatDoesNotSuit(t *testing.T) {
	x, weights := kerneltest.Zeros(tensor.Float32, 1, 2), kerneltest.Zeros(tensor.Int8, 2, 3)
	kerneltest.Op(fused.OpQuantizedMatMul, dynamicInputs(floats(1), weights, 3)...).ExpectError(t, status.InvalidArgument, "cannot multiply")
	kerneltest.Op(fused.OpQuantizedMatMul, dynamicInputs(x, weights, 2)...).ExpectError(t, status.InvalidArgument, "3 columns cannot have 2 scales")
	kerneltest.Op(fused.OpQuantizedMatMul, dynamicInputs(kerneltest.Zeros(tensor.Uint8, 1, 2), weights, 3)...).
		ExpectError(t, status.InvalidArgument, "one scale")
	kerneltest.Op(fused.OpQuantizedMatMul, dynamicInputs(x, weights, 3)...).Attr("Tout", tensor.Uint8).ExpectError(t, status.InvalidArgument, "output_step")
	image := kerneltest.Zeros(tensor.Float32, 1, 1, 1, 2)
	convolution{1, 1 << 20, 1, 1 << 20}.call(fused.OpQuantizedConv, dynamicInputs(image, kerneltest.Zeros(tensor.Int8, 1, 1, 2, 3), 3)...).
		ExpectError(t, status.ResourceExhausted, "padded")
	assert.Empty(t, kerneltest.Op(fused.OpQuantizedMatMul, dynamicInputs(kerneltest.Zeros(tensor.Float32, 0, 2), weights, 3)...).Run(t)[0].Bytes())
}
