package indexops

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/testing/badinput"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

var (
	op     = kerneltest.Op
	random = kerneltest.Random[float32]
	scalar = tensor.Scalar[int32]
)

// spreadIDs returns ids below limit in no order.
func spreadIDs(limit int, dims ...int) *tensor.Tensor {
	ids := kerneltest.Zeros(tensor.Int32, dims...)
	for i := range ids.Len() {
		tensor.Flat[int32](ids)[i] = int32(i * 7919 % limit)
	}
	return ids
}

func everydayCalls() map[string]kerneltest.Call {
	table, rows, bags := random(1, 5000, 128), random(2, 512, 128), spreadIDs(32, 512)
	slices.Sort(tensor.Flat[int32](bags))
	return map[string]kerneltest.Call{
		"GatherV2/size":       op("GatherV2", tensor.Vector[int32](1, 2, 3), scalar(1), scalar(0)),
		"GatherV2/embedding":  op("GatherV2", table, spreadIDs(5000, 512), scalar(0)),
		"GatherV2/elements":   op("GatherV2", rows, spreadIDs(128, 64), scalar(1)),
		"GatherNd":            op("GatherNd", table, spreadIDs(128, 4096, 2)),
		"TensorScatterUpdate": op("TensorScatterUpdate", rows, spreadIDs(512, 1, 1), random(3, 1, 128)),
		"ScatterNd":           op("ScatterNd", spreadIDs(64, 512, 1), rows, tensor.Vector[int32](64, 128)),
		"SegmentMax":          op("SegmentMax", rows, bags),
		"UnsortedSegmentSum":  op("UnsortedSegmentSum", rows, spreadIDs(64, 512), scalar(64)),
		"SparseSegmentMean":   op("SparseSegmentMean", table, spreadIDs(5000, 512), bags),
		"Where":               op("Where", spreadIDs(2, 64, 64)),
		"Unique":              op("Unique", spreadIDs(100, 512)),
		"DynamicPartition":    op("DynamicPartition", rows, spreadIDs(2, 512)).Attr("num_partitions", 2),
		"DynamicStitch":       op("DynamicStitch", spreadIDs(512, 512), rows),
		"DenseBincount":       op("DenseBincount", spreadIDs(100, 32, 128), scalar(100), random(1, 0)),
		"UpperBound":          op("UpperBound", kerneltest.Tensor(tensor.Flat[int32](bags), 1, 512), spreadIDs(32, 1, 512)),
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

func variableOf(value *tensor.Tensor) (*fallback.Variable, *tensor.Tensor) {
	variable := fallback.NewVariable("v")
	variable.Assign(value)
	return variable, tensor.NewHandle(tensor.Resource, variable)
}

func TestBadInput(t *testing.T) {
	badinput.Check(t, func(tensor.DType) (handles []*tensor.Tensor) {
		for _, value := range []*tensor.Tensor{nil, random(1), random(1, 0), random(1, 2, 2), spreadIDs(3, 2)} {
			_, handle := variableOf(value)
			handles = append(handles, handle)
		}
		return handles
	})
}

func TestSumsDoNotDependOnThreads(t *testing.T) {
	for _, width := range []int{3, 40, 2500} {
		height := 200_000 / width
		data, ids := random(1, height, width), spreadIDs(7, height)
		want := kerneltest.Zeros(tensor.Float32, 7, width)
		for i, x := range tensor.Flat[float32](data) {
			tensor.Flat[float32](want)[int(tensor.Flat[int32](ids)[i/width])*width+i%width] += x
		}
		op("UnsortedSegmentSum", data, ids, scalar(7)).Within(0, 0).Expect(t, want)
	}
}

func TestFailedScatterLeavesTheVariable(t *testing.T) {
	variable, handle := variableOf(tensor.Vector[int32](6, 8))
	op("ResourceScatterAdd", handle, tensor.Vector[int32](0, 2), scalar(1)).ExpectError(t, status.InvalidArgument, "indices[1] = 2")
	op("ResourceScatterDiv", handle, tensor.Vector[int32](0, 1), tensor.Vector[int32](2, 0)).
		ExpectError(t, status.InvalidArgument, "division by zero")
	op("ResourceScatterAdd", handle, scalar(0), random(1)).ExpectError(t, status.InvalidArgument, `"v" holds int32`)
	value, err := variable.Read()
	require.NoError(t, err)
	assert.Equal(t, []int32{6, 8}, tensor.Flat[int32](value))
}

func TestStringsAreAppendedInOrderUpToTheLimit(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	env.Limits.TensorBytes = 1000
	x, rows, long := tensor.Vector("a", "b", "c"), tensor.Vector[int32](2, 0, 2), strings.Repeat("x", 600)
	op("InplaceAdd", x, rows, tensor.Vector("1", "2", "3")).In(env).Expect(t, tensor.Vector("a2", "b", "c13"))
	op("InplaceAdd", x, rows, tensor.Vector(long, "", long)).In(env).ExpectError(t, status.ResourceExhausted, "1000 bytes")
}

func TestWhereTakesAScalar(t *testing.T) {
	op("Where", tensor.Scalar(true)).Expect(t, kerneltest.Zeros(tensor.Int64, 1, 0))
	op("Where", tensor.Scalar(false)).Expect(t, kerneltest.Zeros(tensor.Int64, 0, 0))
}

func TestMeanOfMoreRowsThanTheDTypeCounts(t *testing.T) {
	data := kerneltest.Zeros(tensor.Int8, 256)
	tensor.Flat[int8](data)[0] = 100
	op("SegmentMean", data, kerneltest.Zeros(tensor.Int32, 256)).Expect(t, tensor.Vector[int8](0))
}
