package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/cpu"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Stats counts what a model or a runtime has done.
type Stats struct {
	// Calls counts the calls that have ended, and Errors those of them that failed.
	Calls, Errors int64
	// InFlight counts the calls that are running, or waiting for their turn.
	InFlight int
	// TotalLatency and MaxLatency are the sum and the longest of the calls' durations.
	TotalLatency, MaxLatency time.Duration
	// ConstantBytes is the size of the compiled weights and other constants, before packing.
	ConstantBytes int64
	// ScratchBytes is the memory that is kept for intermediate tensors between calls.
	ScratchBytes int64
}

// gate admits calls, counts them, and lends each its memory. All that a call writes is in its seat, and a
// core tends to get the seat that it had last, so concurrent calls share no lock and no cache line.
type gate struct {
	executor *executor.Executor
	// turns is nil if any number of calls may run.
	turns *semaphore.Weighted
	// recent holds seats that are probably free. It is only a hint: seat.isTaken decides.
	recent sync.Pool
	// surplus holds the runners of a burst of calls, until the collector takes them.
	surplus sync.Pool

	// A call takes its seat and then reads isClosed; close sets isClosed and then reads the seats. So one
	// of the two sees the other.
	isClosed atomic.Bool
	mu       sync.Mutex
	vacated  sync.Cond
	seats    []*seat
}

type seat struct {
	// isTaken hands the other fields from one holder to the next.
	isTaken atomic.Bool
	// keepsRunner is true of as many seats as the cores can keep busy.
	keepsRunner bool
	runner      *executor.Runner
	// tensors is where a call puts its arguments and results in the program's order.
	tensors []*tensor.Tensor
	start   time.Duration

	// Only the holder writes the counters.
	calls, errors, totalLatency, maxLatency, scratchBytes atomic.Int64
	_                                                     cpu.CacheLinePad
}

// epoch lets a call read the monotonic clock alone.
var epoch = time.Now()

func newGate(e *executor.Executor, maxCalls int) *gate {
	g := &gate{executor: e}
	g.vacated.L = &g.mu
	if maxCalls > 0 {
		g.turns = semaphore.NewWeighted(int64(maxCalls))
	}
	return g
}

// enter takes a seat, which holds off close until it is vacated. It does not wait.
func (g *gate) enter() (*seat, error) {
	s, _ := g.recent.Get().(*seat)
	if s == nil || !s.take() {
		s = g.findSeat()
	}
	if g.isClosed.Load() {
		g.vacate(s)
		return nil, status.Errorf(status.FailedPrecondition, "the model or runtime is closed")
	}
	s.start = time.Since(epoch)
	return s, nil
}

func (s *seat) take() bool { return !s.isTaken.Load() && s.isTaken.CompareAndSwap(false, true) }

func (g *gate) findSeat() *seat {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.IndexFunc(g.seats, (*seat).take); i >= 0 {
		return g.seats[i]
	}
	s := &seat{keepsRunner: len(g.seats) < runtime.GOMAXPROCS(0)}
	s.take()
	g.seats = append(g.seats, s)
	return s
}

// leave counts a call, and vacates its seat.
func (g *gate) leave(s *seat, err error) {
	latency := int64(time.Since(epoch) - s.start)
	s.calls.Add(1)
	s.totalLatency.Add(latency)
	if latency > s.maxLatency.Load() {
		s.maxLatency.Store(latency)
	}
	if err != nil {
		s.errors.Add(1)
	}
	g.vacate(s)
}

func (g *gate) vacate(s *seat) {
	s.isTaken.Store(false)
	if !g.isClosed.Load() {
		g.recent.Put(s)
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.vacated.Broadcast()
}

// run runs a program in a seat, when its turn comes.
func (g *gate) run(ctx context.Context, s *seat, p *executor.Program, arguments, results []*tensor.Tensor) error {
	if g.turns != nil {
		if err := g.turns.Acquire(ctx, 1); err != nil {
			return status.From(err)
		}
		defer g.turns.Release(1)
	}
	runner := s.runner
	if runner == nil {
		if runner, _ = g.surplus.Get().(*executor.Runner); runner == nil {
			runner = g.executor.NewRunner()
		}
	}
	err := runner.Run(ctx, p, arguments, results)
	if !s.keepsRunner {
		g.surplus.Put(runner)
	} else if s.runner = runner; s.scratchBytes.Load() != int64(runner.ScratchBytes()) {
		s.scratchBytes.Store(int64(runner.ScratchBytes()))
	}
	return err
}

// close refuses new calls, waits for the others, and drops their memory.
func (g *gate) close() {
	g.isClosed.Store(true)
	g.mu.Lock()
	defer g.mu.Unlock()
	for slices.ContainsFunc(g.seats, func(s *seat) bool { return s.isTaken.Load() }) {
		g.vacated.Wait()
	}
	for _, s := range g.seats {
		s.runner = nil
		s.scratchBytes.Store(0)
	}
}

func (g *gate) stats() (stats Stats) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.seats {
		stats.Calls += s.calls.Load()
		stats.Errors += s.errors.Load()
		stats.TotalLatency += time.Duration(s.totalLatency.Load())
		stats.MaxLatency = max(stats.MaxLatency, time.Duration(s.maxLatency.Load()))
		stats.ScratchBytes += s.scratchBytes.Load()
		if s.isTaken.Load() {
			stats.InFlight++
		}
	}
	return stats
}
