package indexops_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/tensor"
)

func TestSparseEmbeddingAveragesManyEntriesInAnyOrder(t *testing.T) {
	const height, tableRows, entries = 40, 30, 700
	random := rand.New(rand.NewPCG(1, 2))
	for _, width := range []int{0, 1, 8, 10, 100} {
		table := kerneltest.Random[float32](1, tableRows, width)
		var points, ids []int64
		want, counts := make([]float32, height*width), make([]float32, height)
		for range entries {
			row, id := 1+random.IntN(height-1), random.IntN(tableRows+1)-1
			points, ids = append(points, int64(row), 0), append(ids, int64(id))
			if id >= 0 {
				counts[row]++
				for col := range width {
					want[row*width+col] += tensor.Flat[float32](table)[id*width+col]
				}
			}
		}
		for i := range want {
			want[i] /= max(counts[i/width], 1)
		}
		call := kerneltest.Op("_KfrtSparseEmbedding", table, kerneltest.Tensor(points, entries, 2), tensor.Vector(ids...), tensor.Vector[int64](height, 1)).
			Attr("combiner", "Mean")
		call.Expect(t, kerneltest.Tensor(want, height, width))
		assert.Zero(t, call.Allocations(t))
	}
}
