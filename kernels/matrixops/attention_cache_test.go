package matrixops_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const cacheBatch, cacheHeads = 2, 3

// positions returns some rows of each head of x, with zeros in the gap.
func positions(x *tensor.Tensor, lo, hi int, isGap func(row int) bool) *tensor.Tensor {
	return tabulate([]int{x.Dim(0), x.Dim(1), hi - lo, x.Dim(3)}, func(i []int) float64 {
		if isGap(lo + i[2]) {
			return 0
		}
		return at(x, i[0], i[1], lo+i[2], i[3])
	})
}

func maskOf(keys int, isMasked func(key int) bool, penalty float64) *tensor.Tensor {
	return tabulate([]int{keys}, func(i []int) float64 {
		if isMasked(i[0]) {
			return penalty
		}
		return 0
	})
}

func masked(inputs ...*tensor.Tensor) kerneltest.Call {
	call := kerneltest.Op("_KfrtAttention", inputs...).Attr("heads_first", true).Attr("num_masks", 1)
	return call.Attr("num_appended", (len(inputs)-4)/2)
}

func TestAttentionOverACacheEqualsThatOverEveryKey(t *testing.T) {
	exact := exactMath(t)
	for _, size := range [][5]int{{1, 70, 9, 1, 16}, {2, 70, 0, 2, 5}, {1, 40, 39, 1, 8}, {7, 50, 20, 3, 8}, {1, 0, 0, 1, 8}, {1, 1, 1, 0, 8}} {
		queries, cached, filled, appended, depth := size[0], size[1], size[2], size[3], size[4]
		keys := cached + appended
		isGap := func(row int) bool { return row >= filled && row < cached }
		q := random(1, cacheBatch, cacheHeads, queries, depth)
		k := positions(random(2, cacheBatch, cacheHeads, keys, depth), 0, keys, isGap)
		v := positions(random(3, cacheBatch, cacheHeads, keys, depth), 0, keys, isGap)
		for _, penalty := range []float64{-1e4, -math.MaxFloat32, -1} {
			mask := maskOf(keys, isGap, penalty)
			want := masked(q, k, v, mask).In(exact).Run(t)[0]
			masked(q, k, v, mask).Expect(t, want)
			inParts := masked(q, positions(k, 0, cached, isGap), positions(v, 0, cached, isGap), mask,
				positions(k, cached, keys, isGap), positions(v, cached, keys, isGap))
			inParts.Expect(t, want)
			assert.Zero(t, inParts.Allocations(t))
		}
	}
}

func TestKeysAmongZerosCountUnlessTheyAreMasked(t *testing.T) {
	const keys, stray = 70, 60
	isGap := func(row int) bool { return row >= 9 && row != stray }
	q := random(1, cacheBatch, cacheHeads, 1, 8)
	k := positions(random(2, cacheBatch, cacheHeads, keys, 8), 0, keys, isGap)
	mask := maskOf(keys, isGap, -1e4)
	exact := exactMath(t)
	masked(q, k, k, mask).Expect(t, masked(q, k, k, mask).In(exact).Run(t)[0])

	// Only exact math reads a masked value in the empty part.
	v := positions(k, 0, keys, isGap)
	tensor.Flat[float32](v)[stray*8] = float32(math.NaN())
	mask = maskOf(keys, func(row int) bool { return row >= 9 }, -1e4)
	first := func(call kerneltest.Call) float64 { return at(call.Run(t)[0], 0, 0, 0, 0) }
	assert.False(t, math.IsNaN(first(masked(q, k, v, mask))))
	assert.True(t, math.IsNaN(first(masked(q, k, v, mask).In(exact))))
}

func TestAppendedKeysMustContinueTheCache(t *testing.T) {
	q, cache, mask := random(1, 1, 2, 1, 8), random(2, 1, 2, 5, 8), random(3, 6)
	for _, other := range []*tensor.Tensor{random(4, 1, 1, 1, 8), random(4, 1, 2, 2, 8), random(4, 2, 1, 8), random(4, 1, 2, 1, 7)} {
		masked(q, cache, cache, mask, q, other).ExpectError(t, status.InvalidArgument, "do not suit")
		masked(q, cache, cache, mask, other, other).ExpectError(t, status.InvalidArgument, "do not suit")
	}
}
