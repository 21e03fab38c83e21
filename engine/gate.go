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

// gate admits calls, counts them, and lends each its memory. A call's counters are in its slot, and a
// core tends to get the slot that it had last. So a call takes the gate's lock only when it has to look for
// another slot; the host's allocator and its count of calls are shared all the same.
type gate struct {
	executor *executor.Executor
	// turns is nil if any number of calls may run.
	turns *semaphore.Weighted
	// recent holds slots that are probably free. It is only a hint: callSlot.isTaken decides.
	recent sync.Pool
	// surplus holds the runners of a burst of calls, until the collector takes them.
	surplus sync.Pool

	// A call takes its slot and then reads isClosed; close sets isClosed and then reads the slots. So one
	// of the two sees the other.
	isClosed atomic.Bool
	// closing ends when close begins.
	closing context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex
	vacated sync.Cond
	slots   []*callSlot
	cursor  int
}

type callSlot struct {
	// isTaken hands the other fields from one holder to the next.
	isTaken atomic.Bool
	// keepsRunner is true of as many slots as the cores can keep busy.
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
	g.closing, g.cancel = context.WithCancel(context.Background())
	g.vacated.L = &g.mu
	if maxCalls > 0 {
		g.turns = semaphore.NewWeighted(int64(maxCalls))
	}
	return g
}

var (
	errNilContext = status.Errorf(status.InvalidArgument, "the context is nil")
	errClosed     = status.Errorf(status.FailedPrecondition, "the model or runtime is closed")
)

// enter takes a slot, which holds off close until it is vacated. It does not wait.
func (g *gate) enter(ctx context.Context) (*callSlot, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	s, _ := g.recent.Get().(*callSlot)
	if s == nil || !s.take() {
		s = g.findSlot()
	}
	if g.isClosed.Load() {
		g.vacate(s)
		return nil, errClosed
	}
	s.start = time.Since(epoch)
	return s, nil
}

func (s *callSlot) take() bool { return !s.isTaken.Load() && s.isTaken.CompareAndSwap(false, true) }

func (g *gate) findSlot() *callSlot {
	g.mu.Lock()
	defer g.mu.Unlock()
	cores := runtime.GOMAXPROCS(0)
	if i := slices.IndexFunc(g.slots[:min(cores, len(g.slots))], (*callSlot).take); i >= 0 {
		return g.slots[i]
	}
	// Thousands of calls may be waiting, so the search goes on from where it ended, and the slots grow by a half.
	for range g.slots {
		g.cursor = (g.cursor + 1) % len(g.slots)
		if g.slots[g.cursor].take() {
			return g.slots[g.cursor]
		}
	}
	g.cursor = len(g.slots)
	for range g.cursor/2 + 1 {
		g.slots = append(g.slots, &callSlot{keepsRunner: len(g.slots) < cores})
	}
	g.slots[g.cursor].take()
	return g.slots[g.cursor]
}

// leave counts a call, and vacates its slot.
func (g *gate) leave(s *callSlot, err error) {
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

func (g *gate) vacate(s *callSlot) {
	s.isTaken.Store(false)
	if !g.isClosed.Load() {
		g.recent.Put(s)
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.vacated.Broadcast()
}

// run runs a program in a slot, when its turn comes.
func (g *gate) run(ctx context.Context, s *callSlot, p *executor.Program, arguments, results []*tensor.Tensor) error {
	if g.turns != nil {
		if err := g.turns.Acquire(ctx, 1); err != nil {
			return status.From(err)
		}
		defer g.turns.Release(1)
	}
	runner := g.runnerOf(s)
	defer g.putRunner(s, runner)
	return runner.Run(ctx, p, arguments, results)
}

func (g *gate) runnerOf(s *callSlot) *executor.Runner {
	if s.runner != nil {
		return s.runner
	}
	if runner, ok := g.surplus.Get().(*executor.Runner); ok {
		return runner
	}
	return g.executor.NewRunner()
}

func (g *gate) putRunner(s *callSlot, runner *executor.Runner) {
	if !s.keepsRunner {
		g.surplus.Put(runner)
		return
	}
	s.runner = runner
	if bytes := int64(runner.ScratchBytes()); s.scratchBytes.Load() != bytes {
		s.scratchBytes.Store(bytes)
	}
}

// close refuses new calls, waits for the others, and drops their memory.
func (g *gate) close() {
	g.isClosed.Store(true)
	g.cancel()
	g.mu.Lock()
	defer g.mu.Unlock()
	for slices.ContainsFunc(g.slots, func(s *callSlot) bool { return s.isTaken.Load() }) {
		g.vacated.Wait()
	}
	for _, s := range g.slots {
		if s.runner != nil {
			s.runner.Close()
		}
		s.runner = nil
		s.scratchBytes.Store(0)
	}
}

func (g *gate) stats() (stats Stats) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.slots {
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
