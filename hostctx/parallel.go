package hostctx

import (
	"context"
	"math"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// The sizes, in nanoseconds of work, by which a loop is cut into chunks.
const (
	// minChunkCost outweighs a hand-off, and moving the chunk's data to another core's cache.
	minChunkCost = 3_000
	// maxChunkCost bounds how late a cancellation is noticed.
	maxChunkCost = 400_000
	// chunksPerThread leaves enough to steal when one thread starts late or runs slowly.
	chunksPerThread = 8
)

// Job is the body of a parallel loop.
type Job interface {
	// Run handles the items from lo up to hi. worker is below [Host.Threads], and no two runs of one loop
	// have the same worker at once, so it can index scratch memory.
	Run(worker, lo, hi int)
}

type jobFunc func(worker, lo, hi int)

func (f jobFunc) Run(worker, lo, hi int) { f(worker, lo, hi) }

// ParallelFor runs body over the items from 0 up to n, in chunks, as [Job.Run] describes. cost is roughly
// the nanoseconds that one item takes; a cheap loop stays on the caller's goroutine. The caller always
// works too and never waits for a worker to be free, so loops nest. The error is ctx's if that ends
// first, or wraps a [*PanicError].
func (h *Host) ParallelFor(ctx context.Context, n int, cost float64, body func(worker, lo, hi int)) error {
	return new(Loop).Run(ctx, h, n, cost, jobFunc(body))
}

// IsOneChunk reports whether a loop of n items is too cheap to be cut up.
func (h *Host) IsOneChunk(n int, cost float64) bool {
	total := float64(n) * cost
	return n == 1 || total < 2*minChunkCost || h.threads == 1 && total < maxChunkCost
}

func (h *Host) chunkCount(n int, cost float64) int {
	if h.IsOneChunk(n, cost) {
		return 1
	}
	total := float64(n) * cost
	perThread := math.Ceil(total / maxChunkCost / float64(h.threads))
	if h.threads > 1 {
		if worthwhile := total / minChunkCost; worthwhile < float64(h.threads) {
			return min(n, int(worthwhile))
		}
		perThread = max(perThread, min(chunksPerThread, math.Floor(total/minChunkCost/float64(h.threads))))
	}
	return max(1, int(min(perThread*float64(h.threads), float64(n), 1<<24)))
}

// Loop is the reusable state of a parallel loop, for callers that must not allocate. The zero value is
// ready to use.
//
// Each thread owns a run of chunks, which it takes from the front; when that is empty it steals from the
// back of the others'. So consecutive loops over the same data tend to meet it in the same core's cache.
type Loop struct {
	ctx       context.Context
	job       Job
	n, chunks int
	shares    []share
	failure   atomic.Pointer[error]
	// helpers is twice the count of workers inside the loop, plus one while it is open. Opening publishes
	// the fields above, and the last to leave publishes the job's results.
	helpers atomic.Int32
}

// share is a run of chunks: the first in the low half of the word, and the end in the high half.
type share struct {
	bounds atomic.Uint64
	_      cpu.CacheLinePad
}

// Run is [Host.ParallelFor] without allocation.
func (l *Loop) Run(ctx context.Context, h *Host, n int, cost float64, job Job) error {
	if n <= 0 {
		return nil
	}
	l.ctx = ctx
	l.job = job
	l.n = n
	l.chunks = h.chunkCount(n, cost)
	if l.chunks > 1 && h.HasSpareCore() {
		l.runShared(h)
	} else {
		for chunk := 0; chunk < l.chunks && l.runChunk(0, chunk); {
			chunk++
		}
	}
	l.ctx, l.job = nil, nil
	if failure := l.failure.Load(); failure != nil {
		l.failure.Store(nil)
		return *failure
	}
	return nil
}

func (l *Loop) runShared(h *Host) {
	owners := min(l.chunks, h.threads)
	if cap(l.shares) < owners {
		l.shares = make([]share, h.threads)
	}
	l.shares = l.shares[:owners]
	for i := range l.shares {
		l.shares[i].bounds.Store(uint64(scale(l.chunks, i, owners)) | uint64(scale(l.chunks, i+1, owners))<<32)
	}
	l.helpers.Store(1)
	place := h.workers.offer(l, owners-1)
	l.work(0)
	if place != nil {
		place.Store(nil)
	}
	l.helpers.Add(-1)
	for spins := 1; l.helpers.Load() != 0; spins++ {
		pause()
		if spins%pausesPerYield == 0 {
			runtime.Gosched()
		}
	}
}

// help lets a worker take part, if the loop is still open.
func (l *Loop) help(worker int) {
	for state := l.helpers.Load(); state&1 != 0; state = l.helpers.Load() {
		if l.helpers.CompareAndSwap(state, state+2) {
			l.work(worker)
			l.helpers.Add(-2)
			return
		}
	}
}

func (l *Loop) work(worker int) {
	for i := range l.shares {
		owner := (worker + i) % len(l.shares)
		for {
			chunk, ok := l.shares[owner].take(owner == worker)
			if !ok {
				break
			}
			if !l.runChunk(worker, chunk) {
				return
			}
		}
	}
}

func (s *share) take(fromFront bool) (chunk int, ok bool) {
	for {
		bounds := s.bounds.Load()
		first, end := int(uint32(bounds)), int(bounds>>32)
		switch {
		case first == end:
			return 0, false
		case fromFront && s.bounds.CompareAndSwap(bounds, bounds+1):
			return first, true
		case !fromFront && s.bounds.CompareAndSwap(bounds, bounds-1<<32):
			return end - 1, true
		}
	}
}

// runChunk reports whether the loop should go on.
func (l *Loop) runChunk(worker, chunk int) (ok bool) {
	defer func() {
		if value := recover(); value != nil {
			l.fail(Recovered(value))
		}
	}()
	if err := l.ctx.Err(); err != nil {
		l.fail(err)
	}
	if l.failure.Load() != nil {
		return false
	}
	l.job.Run(worker, scale(l.n, chunk, l.chunks), scale(l.n, chunk+1, l.chunks))
	return true
}

func (l *Loop) fail(err error) { l.failure.CompareAndSwap(nil, &err) }

// scale returns where part i of n items begins, when they are cut into that many parts.
func scale(n, i, parts int) int { return n/parts*i + int(int64(n%parts)*int64(i)/int64(parts)) }
