package sparseops

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/internal/testing/badinput"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

var (
	op    = kerneltest.Op
	longs = tensor.Vector[int64]
)

// bags returns a sparse matrix of 256 rows by 1000, in which each row but the last has four entries.
func bags() (indices, values, shape *tensor.Tensor) {
	var coordinates []int64
	for entry := range int64(4 * 255) {
		coordinates = append(coordinates, entry/4, entry%4*200+entry/8)
	}
	return kerneltest.Tensor(coordinates, 4*255, 2), kerneltest.Random[float32](1, 4*255), longs(256, 1000)
}

func everydayCalls() map[string]kerneltest.Call {
	indices, values, shape := bags()
	zero, splits := tensor.Scalar[float32](0), make([]int64, 256)
	for row := range splits {
		splits[row] = int64(4 * row)
	}
	return map[string]kerneltest.Call{
		"SparseToDense":           op("SparseToDense", indices, shape, values, zero),
		"SparseReshape":           op("SparseReshape", indices, shape, longs(-1, 10, 100)),
		"SparseReorder":           op("SparseReorder", indices, values, shape),
		"SparseSlice":             op("SparseSlice", indices, values, shape, longs(0, 0), longs(128, 1000)),
		"SparseFillEmptyRows":     op("SparseFillEmptyRows", indices, values, shape, zero),
		"SparseTensorDenseMatMul": op("SparseTensorDenseMatMul", indices, values, shape, kerneltest.Random[float32](2, 1000, 64)),
		"RaggedTensorToTensor": op("RaggedTensorToTensor", longs(-1, 16), values, zero, longs(splits...)).
			Attr("row_partition_types", []string{"ROW_SPLITS"}),
	}
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	for name, call := range everydayCalls() {
		assert.Zero(t, call.Allocations(t), name)
	}
}

func BenchmarkOps(b *testing.B) {
	calls := everydayCalls()
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		b.Run(name, calls[name].Benchmark)
	}
}

func TestBadInput(t *testing.T) {
	badinput.Check(t, func(dtype tensor.DType) []*tensor.Tensor {
		row, nested := ragged{values: tensor.Vector[float32](1, 2)}, ragged{[][]int{{0, 1}}, tensor.Vector[float32](1)}
		return []*tensor.Tensor{
			tensor.NewHandle(dtype, row), tensor.Vector[any](row, row), tensor.Vector[any](nested, nested),
			tensor.Vector[any](row, ragged{values: tensor.Scalar[float32](1)}), tensor.Vector[any](row, nil), tensor.Vector[any](),
		}
	})
}

func TestHugeCrossesAreRefused(t *testing.T) {
	cross := func(column *tensor.Tensor, count int) kerneltest.Call {
		inputs := append(slices.Repeat([]*tensor.Tensor{column}, count), tensor.Scalar("_"))
		return op("SparseCrossV2", inputs...).Attr("N", 0).Attr("sparse_types", []tensor.DType{})
	}
	env := kerneltest.NewEnvironment(t)
	env.Limits.TensorBytes = 1 << 20
	cross(kerneltest.Zeros(tensor.Int64, 1, 100), 4).In(env).ExpectError(t, status.ResourceExhausted)
	long := kerneltest.Tensor(slices.Repeat([]string{strings.Repeat("x", 1000)}, 100), 1, 100)
	cross(long, 2).In(env).ExpectError(t, status.ResourceExhausted, "crossed strings")
}

func TestSerializedTextHeedsTheLimit(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	env.Limits.TensorBytes = 1000
	indices, text := kerneltest.Tensor([]int64{0, 0, 1, 1}, 2, 2), strings.Repeat("x", 600)
	for _, name := range []string{"SerializeSparse", "SerializeManySparse"} {
		op(name, indices, tensor.Vector(text, "y"), longs(2, 2)).In(env).Run(t)
		op(name, indices, tensor.Vector(text, text), longs(2, 2)).In(env).ExpectError(t, status.ResourceExhausted, "1000 bytes")
	}
}

func TestRowsOfADenseTensorRoundTripThroughVariants(t *testing.T) {
	x := kerneltest.Random[float32](1, 3, 2)
	boxed := op("RaggedTensorToVariant", x).Attr("batched_input", true).In(kerneltest.NewEnvironment(t)).Run(t)[0]
	op("RaggedTensorFromVariant", boxed).Attr("input_ragged_rank", 0).Attr("output_ragged_rank", 0).Attr("Tvalues", tensor.Float32).
		Expect(t, x)
}
