package broadcast

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// The test's operators pack their operands into one number, so a result shows exactly which elements met.
const fieldBits = 20

func pack(x, y int64) int64 { return x<<fieldBits | y }

func packVectors(dst, x, y []int64) {
	for i := range dst {
		dst[i] = pack(x[i], y[i])
	}
}

func packRepeating(dst, x, y []int64) {
	for i := range dst {
		dst[i] = pack(x[i%len(x)], y[i%len(y)])
	}
}

func init() {
	const cost = 20 // so that small tensors are shared among threads too
	define := func(name string, kernel fallback.OpKernel, inputs ...string) {
		kernelkit.DefineFunc(opmeta.Op(name).Input(inputs...).Output("out: int64"), kernel.Compute)
	}
	define("Plain", &Binary[int64, int64]{Vectors: packVectors, Cost: cost}, "x: int64", "y: int64")
	define("EveryForm", &Binary[int64, int64]{
		Vectors: packVectors, Short: packVectors, MatrixRow: packRepeating, RowMatrix: packRepeating, Cost: cost,
		VectorScalar: func(dst, x []int64, y int64) { packRepeating(dst, x, []int64{y}) },
		ScalarVector: func(dst []int64, x int64, y []int64) { packRepeating(dst, []int64{x}, y) },
	}, "x: int64", "y: int64")
	define("Three", &Ternary[int64, int64]{Cost: cost, Vectors: func(dst, x, y, z []int64) {
		for i := range dst {
			dst[i] = pack(pack(x[i], y[i]), z[i])
		}
	}}, "x: int64", "y: int64", "z: int64")
}

func numbered(shape tensor.Shape) *tensor.Tensor {
	t := kerneltest.Zeros(tensor.Int64, shape...)
	for i := range t.Len() {
		tensor.Flat[int64](t)[i] = int64(i)
	}
	return t
}

// expected broadcasts numbered tensors one element at a time.
func expected(shapes []tensor.Shape) *tensor.Tensor {
	var reversed tensor.Shape
	for _, shape := range shapes {
		for axis := range shape {
			if dim := dimFromEnd(shape, axis); axis == len(reversed) {
				reversed = append(reversed, dim)
			} else if dim != 1 {
				reversed[axis] = dim
			}
		}
	}
	dims := slices.Clone(reversed)
	slices.Reverse(dims)
	want := kerneltest.Zeros(tensor.Int64, dims...)
	for position, values := 0, tensor.Flat[int64](want); position < len(values); position++ {
		for _, shape := range shapes {
			offset, stride, rest := 0, 1, position
			for axis, size := range reversed {
				offset += rest % size % dimFromEnd(shape, axis) * stride
				stride, rest = stride*dimFromEnd(shape, axis), rest/size
			}
			values[position] = pack(values[position], int64(offset))
		}
	}
	return want
}

var compatibleShapes = rapid.Custom(func(t *rapid.T) []tensor.Shape {
	result := rapid.SliceOfN(rapid.SampledFrom([]int{2, 3, 1, 17, 5, 40, 2, 3, 1100, 0}), 0, 7).
		Filter(func(dims []int) bool {
			n := 1.0
			for _, dim := range dims {
				n *= float64(max(dim, 1))
			}
			return n < 6000
		}).Draw(t, "result")
	shapes := make([]tensor.Shape, 3)
	for i := range shapes {
		shapes[i] = slices.Clone(result[rapid.IntRange(0, len(result)).Draw(t, "missing axes"):])
		for axis := range shapes[i] {
			if rapid.IntRange(0, 2).Draw(t, "repeats") == 2 {
				shapes[i][axis] = 1
			}
		}
	}
	return shapes
})

func TestAnyShapes(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	for seed := range 1000 {
		shapes := compatibleShapes.Example(seed)
		x, y, z := numbered(shapes[0]), numbered(shapes[1]), numbered(shapes[2])
		require.True(t, Compatible(shapes[0], shapes[1]))
		kerneltest.Op("Plain", x, y).In(env).Expect(t, expected(shapes[:2]))
		kerneltest.Op("EveryForm", x, y).In(env).Expect(t, expected(shapes[:2]))
		kerneltest.Op("Three", x, y, z).In(env).Expect(t, expected(shapes))
	}
}

func TestLargeShapesInEverySetting(t *testing.T) {
	for _, shapes := range [][]tensor.Shape{
		{{2501}, {2501}, {}}, {{3, 9, 70}, {3, 1, 70}, {9, 1}}, {{3, 9, 1}, {3, 9, 70}, {70}},
		{{900, 3}, {3}, {900, 1}}, {{1100}, {3, 1100}, {1}}, {{50, 1}, {1, 50}, {2, 1, 1}}, {{2, 1, 2, 1, 2, 1, 2, 1, 2}, {2, 1, 2, 1, 2, 1, 2, 1}, {2}},
		{{3, 200, 5, 3}, {3, 1, 5, 1}, {200, 1, 3}},
	} {
		x, y, z := numbered(shapes[0]), numbered(shapes[1]), numbered(shapes[2])
		kerneltest.Op("Plain", x, y).Expect(t, expected(shapes[:2]))
		kerneltest.Op("EveryForm", x, y).Expect(t, expected(shapes[:2]))
		kerneltest.Op("Three", x, y, z).Expect(t, expected(shapes))
	}
}

func TestIncompatibleShapes(t *testing.T) {
	x, y := numbered(tensor.Shape{2, 3}), numbered(tensor.Shape{2})
	assert.False(t, Compatible(x.Shape(), y.Shape()))
	kerneltest.Op("Plain", x, y).ExpectError(t, status.InvalidArgument, "[2,3] vs. [2]")
	kerneltest.Op("Plain", numbered(tensor.Shape{0}), y).ExpectError(t, status.InvalidArgument, "[0] vs. [2]")
	kerneltest.Op("Three", x, x, y).ExpectError(t, status.InvalidArgument, "[2,3] vs. [2,3] vs. [2]")
}
