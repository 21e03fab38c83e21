package hostctx

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

// Waking a parked goroutine takes about 100 µs, so a worker first spins: long enough to bridge the serial
// stretches of a call, and the gap between two calls of a busy host.
const (
	spinDuringCall   = 2 * time.Millisecond
	spinBetweenCalls = 200 * time.Microsecond
	// pausesPerYield is how long a spinning goroutine keeps its core from the host's other goroutines.
	pausesPerYield = 1024
)

// workerSet is the compute workers and the work on offer to them.
type workerSet struct {
	threads int
	calls   *atomic.Int32
	workers []*worker
	stopped sync.WaitGroup
	// loops holds the parallel loops that want help.
	loops []atomic.Pointer[Loop]

	mu     sync.Mutex
	tasks  fifo
	closed bool

	_ cpu.CacheLinePad
	// news changes after work is put on offer. A worker announces that it parks and then reads news; an
	// offer changes news and then looks for parked workers. So one of the two sees the other.
	news atomic.Uint32
	// hasOrders is true when there are tasks or the set is closed. It saves taking mu.
	hasOrders atomic.Bool
	_         cpu.CacheLinePad
}

type worker struct {
	// id is from 1 up. The caller of a loop is 0.
	id int
	// parked is cleared by whoever takes on the duty to send to wake, or by the worker if nobody has.
	parked atomic.Bool
	wake   chan struct{}
}

func (s *workerSet) start(threads int, calls *atomic.Int32) {
	s.threads, s.calls = threads, calls
	s.loops = make([]atomic.Pointer[Loop], threads-1)
	for id := 1; id < threads; id++ {
		s.workers = append(s.workers, &worker{id: id, wake: make(chan struct{}, 1)})
	}
	for _, w := range s.workers {
		s.stopped.Go(func() { s.serve(w) })
	}
}

// fits reports whether the calls in flight leave cores for that many workers.
func (s *workerSet) fits(workers int) bool { return workers+int(s.calls.Load()) <= s.threads }

func (s *workerSet) serve(w *worker) {
	for {
		seen := s.news.Load()
		if s.fits(w.id) {
			s.helpLoops(w)
		}
		if s.hasOrders.Load() {
			task, closed := s.takeTask()
			if task != nil {
				task()
				continue
			}
			if closed {
				return
			}
		}
		if !s.spin(w, seen) {
			s.park(w, seen)
		}
	}
}

func (s *workerSet) helpLoops(w *worker) {
	// Workers start at different places, so that they spread over concurrent loops.
	for i := range s.loops {
		if loop := s.loops[(i+w.id)%len(s.loops)].Load(); loop != nil {
			loop.help(w.id)
		}
	}
}

func (s *workerSet) takeTask() (task func(), closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	task = s.tasks.pop()
	s.hasOrders.Store(len(s.tasks) > 0 || s.closed)
	return task, s.closed
}

// spin reports whether news came while it was worth waiting for.
func (s *workerSet) spin(w *worker, seen uint32) bool {
	var start time.Time
	for s.fits(w.id) {
		for range pausesPerYield {
			if s.news.Load() != seen {
				return true
			}
			pause()
		}
		if start.IsZero() {
			start = time.Now()
		}
		if waited := time.Since(start); waited > spinDuringCall || waited > spinBetweenCalls && s.calls.Load() == 0 {
			break
		}
		runtime.Gosched()
	}
	return false
}

func (s *workerSet) park(w *worker, seen uint32) {
	w.parked.Store(true)
	if s.news.Load() == seen || !w.parked.CompareAndSwap(true, false) {
		<-w.wake
	}
}

// rouse wakes w if it is parked, and reports whether it was.
func (w *worker) rouse() bool {
	if !w.parked.Load() || !w.parked.CompareAndSwap(true, false) {
		return false
	}
	w.wake <- struct{}{}
	return true
}

// offer asks up to helpers workers to join loop. It returns the place to clear afterwards, or nil if
// every worker has a loop to help already.
func (s *workerSet) offer(loop *Loop, helpers int) *atomic.Pointer[Loop] {
	for i := range s.loops {
		if place := &s.loops[i]; place.CompareAndSwap(nil, loop) {
			s.news.Add(1)
			for _, w := range s.workers[:min(helpers*(i+1), len(s.workers))] {
				if s.fits(w.id) {
					w.rouse()
				}
			}
			return place
		}
	}
	return nil
}

// enqueue reports false if no worker will ever run the task.
func (s *workerSet) enqueue(task func()) bool {
	s.mu.Lock()
	if s.closed || len(s.workers) == 0 {
		s.mu.Unlock()
		return false
	}
	s.tasks = append(s.tasks, task)
	s.hasOrders.Store(true)
	s.mu.Unlock()
	s.news.Add(1)
	for _, w := range s.workers {
		if w.rouse() {
			break
		}
	}
	return true
}

func (s *workerSet) close() {
	s.mu.Lock()
	s.closed = true
	s.hasOrders.Store(true)
	s.mu.Unlock()
	s.news.Add(1)
	for _, w := range s.workers {
		w.rouse()
	}
	s.stopped.Wait()
}
