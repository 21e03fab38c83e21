package hostctx

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/kfrt/kfrt/internal/simulate"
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

// Loop is the reusable state of a parallel loop, for callers that must not allocate. The zero value is
// ready to use.
//
// Each thread owns a share of the chunks, which it takes from the front; when that is empty it steals from the
// back of its neighbours'. So consecutive loops over the same data tend to meet it in the same core's cache.
type Loop struct{ state *loopState }

// loopState may be read by a helper that comes after its loop has ended. So a helper reads only the shares until it has
// taken a chunk, and the caller waits for every chunk that was taken.
type loopState struct {
	shares     []share
	generation uint32

	ctx       context.Context
	job       Job
	n, chunks int
	failure   atomic.Pointer[error]

	_ cpu.CacheLinePad
	// helped counts the chunks that helpers have finished, and publishes their results.
	helped atomic.Int32
	_      cpu.CacheLinePad
}

// share is a run of chunks. Its word holds the loop's generation, the end and the first, from the top down. Storing
// it publishes the loop.
type share struct {
	bounds atomic.Uint64
	_      cpu.CacheLinePad
}

// team is one thread's part in a loop. It works on share first, and finds helpers for the others below end.
type team struct {
	loop               *loopState
	generation         uint32
	first, end, shares int
}

// Run is [Host.ParallelFor] without allocation.
func (l *Loop) Run(ctx context.Context, h *Host, n int, cost float64, job Job) error {
	if n <= 0 {
		return nil
	}
	if l.state == nil || len(l.state.shares) < h.cores {
		l.state = &loopState{shares: make([]share, h.cores)}
	}
	s := l.state
	s.ctx = ctx
	s.job = job
	s.n = n
	s.chunks = h.chunkCount(n, cost)
	switch threads := min(s.chunks, 1+h.workers.fitting()); {
	case h.observer != nil:
		s.runObserved(h.observer, threads)
	case threads > 1:
		s.runShared(&h.workers, threads)
	default:
		for chunk := 0; chunk < s.chunks && s.failure.Load() == nil; chunk++ {
			s.runChunk(0, chunk)
		}
	}
	s.ctx = nil
	s.job = nil
	if failure := s.failure.Load(); failure != nil {
		s.failure.Store(nil)
		return *failure
	}
	return nil
}

func (s *loopState) runShared(workers *workerSet, threads int) {
	s.generation++
	s.helped.Store(0)
	for i := range threads {
		s.shares[i].bounds.Store(uint64(s.generation)<<32 | uint64(scale(s.chunks, i+1, threads))<<16 | uint64(scale(s.chunks, i, threads)))
	}
	own := team{loop: s, generation: s.generation, end: threads, shares: threads}.work(workers, threads)
	for spins := 1; int(s.helped.Load()) != s.chunks-own; spins++ {
		pause()
		if spins%pausesPerYield == 0 {
			runtime.Gosched()
		}
	}
}

func (s *loopState) runObserved(observer simulate.Observer, threads int) {
	durations := make([]time.Duration, s.chunks)
	for chunk := range durations {
		start := time.Now()
		s.runChunk(0, chunk)
		durations[chunk] = time.Since(start)
	}
	observer(durations, threads)
}

// work runs chunks until it has found that many shares in a row empty, and returns how many it ran.
func (t team) work(workers *workerSet, patience int) (done int) {
	t.recruit(workers)
	for i, empty := 0, 0; i < t.shares && empty < patience; i++ {
		share := &t.loop.shares[(t.first+i)%t.shares]
		empty++
		for {
			chunk, ok := share.take(t.generation, i == 0)
			if !ok {
				break
			}
			t.loop.runChunk(t.first, chunk)
			done++
			empty = 0
			if i == 0 {
				t.recruit(workers) // A worker that was busy may be free by now.
			}
		}
	}
	return done
}

// recruit hands the upper half of the team's shares to a worker, again and again. So helpers wake each other,
// in a tree.
func (t *team) recruit(workers *workerSet) {
	for t.end-t.first > 1 {
		upper := *t
		upper.first = (t.first + t.end + 1) / 2
		if !workers.assign(upper.first, assignment{team: upper}) {
			return
		}
		t.end = upper.first
	}
}

func (s *share) take(generation uint32, fromFront bool) (chunk int, ok bool) {
	for {
		bounds := s.bounds.Load()
		first, end := int(uint16(bounds)), int(uint16(bounds>>16))
		switch {
		case first == end || uint32(bounds>>32) != generation:
			return 0, false
		case fromFront && s.bounds.CompareAndSwap(bounds, bounds+1):
			return first, true
		case !fromFront && s.bounds.CompareAndSwap(bounds, bounds-1<<16):
			return end - 1, true
		}
	}
}

// runChunk does nothing once the loop has failed.
func (s *loopState) runChunk(worker, chunk int) {
	defer func() {
		if value := recover(); value != nil {
			s.fail(Recovered(value))
		}
	}()
	if s.failure.Load() != nil {
		return
	}
	if err := s.ctx.Err(); err != nil {
		s.fail(err)
		return
	}
	s.job.Run(worker, scale(s.n, chunk, s.chunks), scale(s.n, chunk+1, s.chunks))
}

func (s *loopState) fail(err error) { s.failure.CompareAndSwap(nil, &err) }
