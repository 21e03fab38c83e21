package hostctx

import (
	"log/slog"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/kfrt/kfrt/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newHost(t testing.TB, options Options) *Host {
	t.Helper()
	options.Cores = options.Threads
	h, err := New(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, h.Close()) })
	return h
}

func TestDefaults(t *testing.T) {
	t.Setenv("KFRT_ISA", "")
	h := newHost(t, Options{})
	assert.Equal(t, runtime.GOMAXPROCS(0), h.Threads())
	assert.Equal(t, ISAs()[0], h.ISA())
	assert.Same(t, slog.Default(), h.Logger())

	t.Setenv("KFRT_ISA", "scalar")
	assert.Equal(t, "scalar", newHost(t, Options{}).ISA())
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, options := range []Options{{Threads: -1}, {Threads: maxThreads + 1}, {ISA: "mmx"}, {BlockingQueue: -1}, {MaxPooledBytes: -1}} {
		_, err := New(options)
		assert.ErrorIs(t, err, status.InvalidArgument, "%+v", options)
	}
}

func TestOneThreadStartsNoWorker(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	h, ran := newHost(t, Options{Threads: 1}), false
	h.Enqueue(func() { ran = true })
	assert.True(t, ran)
	assert.False(t, h.HasSpareCore())
}

func TestIdleWorkersParkAndWake(t *testing.T) {
	h := newHost(t, Options{Threads: 3})
	for range 3 {
		require.Eventually(t, func() bool {
			return h.workers.workers[1].state.Load() == parked && h.workers.workers[2].state.Load() == parked
		}, time.Minute, time.Millisecond)
		done := make(chan struct{})
		h.Enqueue(func() { close(done) })
		<-done
	}
}

func TestCloseFinishesQueuedTasks(t *testing.T) {
	const tasks = 200
	h := newHost(t, Options{Threads: 3})
	var ran atomic.Int32
	for range tasks {
		h.Enqueue(func() { ran.Add(1) })
		require.NoError(t, h.EnqueueBlocking(func() { h.Enqueue(func() { ran.Add(1) }) }))
	}
	require.NoError(t, h.Close())
	assert.EqualValues(t, 2*tasks, ran.Load())

	assert.ErrorIs(t, h.EnqueueBlocking(func() {}), status.FailedPrecondition)
	h.Enqueue(func() { ran.Add(1) })
	require.NoError(t, h.ParallelFor(t.Context(), 10, heavy, func(_, lo, hi int) { ran.Add(int32(hi - lo)) }))
	assert.EqualValues(t, 2*tasks+11, ran.Load(), "a closed host computes on its caller")
}

func TestBlockingQueueIsBoundedAndApartFromWorkers(t *testing.T) {
	h := newHost(t, Options{Threads: 2, BlockingThreads: 1, BlockingQueue: 2})
	unblock, order := make(chan struct{}), make(chan int, 3)
	for i := range 3 {
		require.NoError(t, h.EnqueueBlocking(func() {
			<-unblock
			order <- i
		}))
	}
	assert.ErrorIs(t, h.EnqueueBlocking(func() {}), status.ResourceExhausted)
	h.Enqueue(func() { close(unblock) })
	assert.Equal(t, []int{0, 1, 2}, []int{<-order, <-order, <-order})
}

func TestCallsTakeCoresFromWorkers(t *testing.T) {
	h := newHost(t, Options{Threads: 2})
	h.BeginCall()
	assert.True(t, h.HasSpareCore())
	h.BeginCall()
	assert.False(t, h.HasSpareCore())
	h.EndCall()
	assert.True(t, h.HasSpareCore())
}

func TestThreadsPastTheCoresStartNoWorkers(t *testing.T) {
	h, err := New(Options{Threads: 4096})
	require.NoError(t, err)
	defer h.Close()
	assert.Equal(t, 4096, h.Threads())
	assert.LessOrEqual(t, h.Width(1e9), runtime.NumCPU())
}

func TestWidthIsCappedByTheWorkAndByTheFreeCores(t *testing.T) {
	h := newHost(t, Options{Threads: 8})
	assert.Equal(t, []int{1, 3, 8}, []int{h.Width(100), h.Width(3 * minChunkCost), h.Width(1e9)})
	for range 6 {
		h.BeginCall()
	}
	assert.Equal(t, 3, h.Width(1e9))
}
