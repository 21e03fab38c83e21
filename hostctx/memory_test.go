package hostctx

import (
	"bytes"
	"math"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func allocate(t require.TestingT, from tensor.Allocator, size int) tensor.Buffer {
	buffer, err := from.Allocate(size)
	require.NoError(t, err)
	require.Len(t, buffer.Bytes, size)
	require.Zero(t, uintptr(unsafe.Pointer(unsafe.SliceData(buffer.Bytes)))%64)
	return buffer
}

func free(buffer tensor.Buffer) { buffer.Owner.Free(buffer) }

func TestSizeClassesWasteLittle(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		size := rapid.IntRange(0, 1<<30).Draw(r, "size")
		class := sizeClass(size)
		assert.GreaterOrEqual(r, class, size)
		assert.LessOrEqual(r, class-size, max(64, class/5))
		assert.Equal(r, class, sizeClass(class))
	})
}

func TestAllocatorReusesAndCounts(t *testing.T) {
	h := newHost(t, Options{Threads: 1})
	first := allocate(t, h.Allocator(), 1000)
	free(first)
	assert.Equal(t, AllocatorStats{Allocations: 1, Frees: 1, PooledBytes: 1024}, h.Allocator().Stats())
	second := allocate(t, h.Allocator(), 1024)
	assert.Same(t, &first.Bytes[0], &second.Bytes[0])
	assert.Equal(t, AllocatorStats{Allocations: 2, Reuses: 1, Frees: 1, LentBytes: 1024}, h.Allocator().Stats())

	require.NoError(t, h.Close())
	free(second)
	assert.Zero(t, h.Allocator().Stats().PooledBytes, "a closed host keeps nothing")
}

func TestPoolStaysWithinItsBound(t *testing.T) {
	allocator := newHost(t, Options{Threads: 1, MaxPooledBytes: 4096}).Allocator()
	for size := 0; size < 6000; size += 100 {
		free(allocate(t, allocator, size))
		require.LessOrEqual(t, allocator.Stats().PooledBytes, int64(4096))
	}
	assert.Zero(t, allocator.Stats().LentBytes)
}

func TestImpossibleSizesAreRefused(t *testing.T) {
	h := newHost(t, Options{Threads: 1})
	arena := h.NewArena(math.MaxInt)
	for _, size := range []int{-1, math.MaxInt, math.MaxInt - 100} {
		for _, from := range []tensor.Allocator{h.Allocator(), arena} {
			_, err := from.Allocate(size)
			assert.ErrorIs(t, err, status.ResourceExhausted)
		}
	}
	assert.Zero(t, arena.LiveBytes())
}

// replay takes a buffer for each step that is a size, and frees a live one for each that is negative. Every
// buffer is marked, so an overlap shows when it is freed.
func replay(t require.TestingT, arena *Arena, steps []int) {
	var live []tensor.Buffer
	var marks []byte
	release := func(i int) {
		require.Equal(t, len(live[i].Bytes), bytes.Count(live[i].Bytes, marks[i:i+1]), "another buffer overlaps")
		free(live[i])
		live, marks = slices.Delete(live, i, i+1), slices.Delete(marks, i, i+1)
	}
	for number, step := range steps {
		if step >= 0 {
			live, marks = append(live, allocate(t, arena, step)), append(marks, byte(number))
			copy(live[len(live)-1].Bytes, bytes.Repeat([]byte{byte(number)}, step))
		} else if len(live) > 0 {
			release(-step % len(live))
		}
	}
	for len(live) > 0 {
		release(0)
	}
}

func TestArenaPlansTheNextCall(t *testing.T) {
	h := newHost(t, Options{Threads: 1})
	rapid.Check(t, func(r *rapid.T) {
		arena, steps := h.NewArena(math.MaxInt), rapid.SliceOfN(rapid.IntRange(-700, 700), 10, 100).Draw(r, "steps")
		replay(r, arena, steps[:len(steps)/3]) // leaves a slab that holds only some of the buffers
		arena.Reset()
		replay(r, arena, steps)
		assert.Zero(r, arena.LiveBytes())
		assert.Zero(r, arena.plan.top, "the gaps must merge")
		arena.Reset()

		before, slab := h.Allocator().Stats(), arena.SlabBytes()
		replay(r, arena, steps)
		arena.Reset()
		assert.Equal(r, before, h.Allocator().Stats())
		assert.Equal(r, slab, arena.SlabBytes())
		assert.Zero(r, before.LentBytes)
	})
}

func TestArenaServesSeveralGoroutines(t *testing.T) {
	arena := newHost(t, Options{Threads: 1}).NewArena(math.MaxInt)
	for range 10 {
		var branches sync.WaitGroup
		for i := range 4 {
			branches.Go(func() { replay(t, arena, []int{100 * i, 300, -1, 64, 500, -2}) })
		}
		branches.Wait()
		require.Zero(t, arena.LiveBytes())
		arena.Reset()
	}
}

func TestArenaLimitsLiveBytes(t *testing.T) {
	arena := newHost(t, Options{Threads: 1}).NewArena(1024)
	first := allocate(t, arena, 1024)
	_, err := arena.Allocate(1)
	assert.ErrorIs(t, err, status.ResourceExhausted)
	free(first)
	assert.True(t, allocate(t, arena, 1024).Scratch)
}

func TestBufferOutlivesItsCall(t *testing.T) {
	arena := newHost(t, Options{Threads: 1}).NewArena(math.MaxInt)
	free(allocate(t, arena, 64))
	arena.Reset()
	kept := allocate(t, arena, 64)
	kept.Bytes[0] = 7
	for range 3 {
		arena.Reset()
		replay(t, arena, []int{64})
	}
	assert.EqualValues(t, 7, kept.Bytes[0])
	free(kept)
	assert.Zero(t, arena.LiveBytes())
}

func TestWarmArenaDoesNotAllocate(t *testing.T) {
	arena := newHost(t, Options{Threads: 1}).NewArena(math.MaxInt)
	call := func() {
		first, _ := arena.Allocate(1000)
		second, _ := arena.Allocate(5000)
		free(first)
		free(second)
		arena.Reset()
	}
	call()
	assert.Zero(t, testing.AllocsPerRun(100, call))
}
