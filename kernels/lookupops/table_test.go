package lookupops_test

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// table makes calls on one table.
type table struct {
	env    *fallback.Environment
	handle *tensor.Tensor
}

func newTable(t testing.TB, create kerneltest.Call, keys, values tensor.DType) table {
	env := kerneltest.NewEnvironment(t)
	return table{env, create.Attr("key_dtype", keys).Attr("value_dtype", values).In(env).Run(t)[0]}
}

func (h table) op(name string, inputs ...*tensor.Tensor) kerneltest.Call {
	return kerneltest.Op(name, append([]*tensor.Tensor{h.handle}, inputs...)...).In(h.env)
}

var unknown = tensor.Scalar[int64](-1)

func TestMutableTableActsAsAMap(t *testing.T) {
	h := newTable(t, kerneltest.Op("MutableHashTableV2"), tensor.Int32, tensor.Int64)
	rapid.Check(t, func(r *rapid.T) {
		h.op("LookupTableImportV2", tensor.Vector[int32](), tensor.Vector[int64]()).Run(t)
		want := map[int32]int64{}
		for step, keys := range rapid.SliceOfN(rapid.SliceOf(rapid.Int32Range(0, 20)), 1, 8).Draw(r, "keys") {
			removes, values := rapid.Bool().Draw(r, "removes"), make([]int64, len(keys))
			for i, key := range keys {
				values[i] = int64(1000*step + i)
				if want[key] = values[i]; removes {
					delete(want, key)
				}
			}
			if removes {
				h.op("LookupTableRemoveV2", tensor.Vector(keys...)).Run(t)
			} else {
				h.op("LookupTableInsertV2", tensor.Vector(keys...), tensor.Vector(values...)).Run(t)
			}
		}
		exported, got := h.op("LookupTableExportV2").Attr("Tkeys", tensor.Int32).Attr("Tvalues", tensor.Int64).Run(t), map[int32]int64{}
		for i, key := range tensor.Flat[int32](exported[0]) {
			got[key] = tensor.Flat[int64](exported[1])[i]
		}
		assert.Equal(r, want, got)
		h.op("LookupTableFindV2", exported[0], unknown).Expect(t, exported[1])
		h.op("LookupTableSizeV2").Expect(t, tensor.Scalar(int64(len(want))))
	})
}

func TestReadersSeeWholeInserts(t *testing.T) {
	h, keys := newTable(t, kerneltest.Op("MutableHashTableV2"), tensor.String, tensor.Int64), tensor.Vector("a", "b")
	var calls sync.WaitGroup
	for i := range int64(32) {
		calls.Go(func() {
			_, insertErr := h.op("LookupTableInsertV2", keys, tensor.Vector(i, i)).Try(t)
			found, findErr := h.op("LookupTableFindV2", keys, unknown).Try(t)
			if assert.NoError(t, cmp.Or(insertErr, findErr)) {
				assert.Equal(t, found[0].At(0), found[0].At(1))
			}
		})
	}
	calls.Wait()
}

func TestDenseTableImportsBuckets(t *testing.T) {
	h := newTable(t, kerneltest.Op("MutableDenseHashTableV2", tensor.Scalar("<empty>"), tensor.Scalar("<deleted>")), tensor.String, tensor.Int64)
	buckets := kerneltest.Tensor([]string{"<empty>", "a", "<deleted>", "<empty>"}, 4, 1)
	h.op("LookupTableImportV2", buckets, kerneltest.Tensor([]int64{0, 5, 6, 0}, 4, 1)).Run(t)
	h.op("LookupTableFindV2", tensor.Vector("a", "b"), unknown).Expect(t, tensor.Vector[int64](5, -1))
	h.op("LookupTableSizeV2").Expect(t, tensor.Scalar[int64](1))
}

func TestOnlyNamedTablesAreShared(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	tableOf := func(op string) any {
		return kerneltest.Op(op).Attr("key_dtype", tensor.Int64).Attr("value_dtype", tensor.Int64).In(env).Run(t)[0].At(0)
	}
	assert.Same(t, tableOf("HashTable"), tableOf("HashTableV2"))
	first := tableOf("AnonymousHashTable")
	assert.NotSame(t, first, tableOf("AnonymousHashTable"))
	kerneltest.Op("HashTableV2").Attr("key_dtype", tensor.String).Attr("value_dtype", tensor.Int64).In(env).
		ExpectError(t, status.InvalidArgument, "maps int64 to int64")
}

func TestMisuseIsRefused(t *testing.T) {
	words, ids := tensor.Vector("a", "b"), tensor.Vector[int64](1, 2)
	static := newTable(t, kerneltest.Op("HashTableV2"), tensor.String, tensor.Int64)
	static.op("LookupTableImportV2", words, ids).Run(t)
	static.op("LookupTableInsertV2", words, ids).ExpectError(t, status.Unimplemented)
	static.op("LookupTableFindV2", ids, unknown).ExpectError(t, status.InvalidArgument, "maps string to int64")
	static.op("InitializeTableV2", tensor.Vector("a"), tensor.Vector[int64](1)).ExpectError(t, status.FailedPrecondition, "already")

	mutable := newTable(t, kerneltest.Op("MutableHashTableV2"), tensor.String, tensor.Int64)
	mutable.env.Limits.TensorBytes = 2 * tensor.String.Size()
	mutable.op("LookupTableInsertV2", words, ids).Run(t)
	mutable.op("LookupTableInsertV2", tensor.Vector("c"), tensor.Vector[int64](3)).ExpectError(t, status.ResourceExhausted)
	mutable.op("InitializeTableV2", words, ids).ExpectError(t, status.InvalidArgument, "mutable")
}

func TestTupleKeysHeedTheLimit(t *testing.T) {
	create := func(empty *tensor.Tensor) kerneltest.Call {
		return kerneltest.Op("AnonymousMutableDenseHashTable", empty, tensor.Vector("deleted", ""))
	}
	h := newTable(t, create(tensor.Vector("", "")), tensor.String, tensor.Int64)
	h.env.Limits.TensorBytes = 100
	text := strings.Repeat("a", 60)
	h.op("LookupTableFindV2", tensor.Vector(text, "b"), unknown).Expect(t, unknown)
	h.op("LookupTableFindV2", tensor.Vector(text, text), unknown).ExpectError(t, status.ResourceExhausted, "100 bytes")
	create(tensor.Vector(text, text)).Attr("key_dtype", tensor.String).Attr("value_dtype", tensor.Int64).In(h.env).
		ExpectError(t, status.ResourceExhausted, "100 bytes")
}

func BenchmarkFind(b *testing.B) {
	words, ids := make([]string, 30_000), make([]int64, 30_000)
	for i := range words {
		words[i], ids[i] = fmt.Sprint("word", i), int64(i)
	}
	h := newTable(b, kerneltest.Op("HashTableV2"), tensor.String, tensor.Int64)
	h.op("LookupTableImportV2", tensor.Vector(words...), tensor.Vector(ids...)).Run(b)
	for _, keys := range []int{1, 4096} {
		b.Run(fmt.Sprint("keys", keys), h.op("LookupTableFindV2", tensor.Vector(words[:keys]...), unknown).Benchmark)
	}
}
