package hostctx

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/status"
)

// heavy is a cost at which every item is a chunk of its own.
const heavy = 2 * maxChunkCost

// chunksOf returns the ranges of a loop in order, and checks that no worker runs two at once.
func chunksOf(t require.TestingT, h *Host, n int, cost float64) [][2]int {
	var mu sync.Mutex
	var chunks [][2]int
	isBusy := make([]atomic.Bool, h.Threads())
	require.NoError(t, h.ParallelFor(context.Background(), n, cost, func(worker, lo, hi int) {
		assert.False(t, isBusy[worker].Swap(true))
		defer isBusy[worker].Store(false)
		mu.Lock()
		defer mu.Unlock()
		chunks = append(chunks, [2]int{lo, hi})
	}))
	slices.SortFunc(chunks, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	return chunks
}

func TestChunksTileTheRangeWhateverTheLoad(t *testing.T) {
	var hosts []*Host
	for _, threads := range []int{1, 2, 3, 5, 16, 61, 128} {
		hosts = append(hosts, newHost(t, Options{Threads: threads}))
	}
	rapid.Check(t, func(r *rapid.T) {
		h, n := hosts[rapid.IntRange(0, len(hosts)-1).Draw(r, "host")], rapid.IntRange(0, 500).Draw(r, "n")
		cost := rapid.SampledFrom([]float64{0, 1, 30, 1000, 50_000, heavy}).Draw(r, "cost")
		chunks, end := chunksOf(r, h, n, cost), 0
		for _, chunk := range chunks {
			require.Equal(r, end, chunk[0])
			require.Greater(r, chunk[1], end)
			end = chunk[1]
		}
		require.Equal(r, n, end)

		for range h.Threads() {
			h.BeginCall()
			defer h.EndCall()
		}
		assert.Equal(r, chunks, chunksOf(r, h, n, cost))
	})
}

func TestCostDecidesTheCut(t *testing.T) {
	h := newHost(t, Options{Threads: 4})
	assert.Len(t, chunksOf(t, h, 1000, 1), 1)
	assert.Len(t, chunksOf(t, h, 1000, 1000), 4*chunksPerThread)
	assert.Len(t, chunksOf(t, h, 100, heavy), 100)
	chunks := chunksOf(t, h, math.MaxInt, 1e6/math.MaxInt)
	assert.Equal(t, math.MaxInt, chunks[len(chunks)-1][1], "the bounds must not overflow")
}

// together runs body on every thread of the host at once.
func together(t *testing.T, h *Host, body func(worker int)) error {
	for id := 1; id < h.Threads(); id++ { // One may still be on its way to an earlier loop.
		require.Eventually(t, func() bool { return h.workers.workers[id].state.Load() == parked }, time.Minute, time.Millisecond)
	}
	var arrived sync.WaitGroup
	arrived.Add(h.Threads())
	return h.ParallelFor(t.Context(), h.Threads(), heavy, func(worker, _, _ int) {
		arrived.Done()
		arrived.Wait()
		body(worker)
	})
}

func TestPanicOnAWorkerBecomesTheError(t *testing.T) {
	h := newHost(t, Options{Threads: 3})
	err := together(t, h, func(worker int) {
		if worker == 2 {
			panic("oops")
		}
	})
	var panicked *PanicError
	require.ErrorAs(t, err, &panicked)
	assert.ErrorIs(t, err, status.Internal)
	assert.Equal(t, "oops", panicked.Value)
	assert.Contains(t, panicked.Stack, t.Name())
	assert.NoError(t, together(t, h, func(int) {}), "the worker lives on")
}

func TestLoopsNestUnderConcurrentCalls(t *testing.T) {
	const callers, width = 6, 4
	h := newHost(t, Options{Threads: 3})
	var leaves atomic.Int32
	var nest func(depth int)
	nest = func(depth int) {
		if depth == 0 {
			leaves.Add(1)
			return
		}
		assert.NoError(t, h.ParallelFor(t.Context(), width, heavy, func(_, _, _ int) { nest(depth - 1) }))
	}
	var calls sync.WaitGroup
	for range callers {
		calls.Go(func() { nest(3) })
	}
	calls.Wait()
	assert.EqualValues(t, callers*width*width*width, leaves.Load())
}

func TestCancellationStopsBetweenChunks(t *testing.T) {
	for _, threads := range []int{1, 3} {
		ctx, cancel := context.WithCancel(t.Context())
		var ran atomic.Int32
		err := newHost(t, Options{Threads: threads}).ParallelFor(ctx, 1000, heavy, func(_, _, _ int) {
			ran.Add(1)
			cancel()
		})
		assert.ErrorIs(t, err, context.Canceled)
		assert.LessOrEqual(t, int(ran.Load()), threads)
	}
}

func TestReusedLoopDoesNotAllocate(t *testing.T) {
	h, loop, job := newHost(t, Options{Threads: 2}), new(Loop), jobFunc(func(_, _, _ int) {})
	assert.Zero(t, testing.AllocsPerRun(100, func() { _ = loop.Run(context.Background(), h, 8, heavy, job) }))
}

func BenchmarkEmptyLoop(b *testing.B) {
	h, loop, job := newHost(b, Options{}), new(Loop), jobFunc(func(_, _, _ int) {})
	for b.Loop() {
		_ = loop.Run(context.Background(), h, h.Threads(), heavy, job)
	}
}
