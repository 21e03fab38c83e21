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
	// A worker that was parked for longer than quietGap takes the host to be quiet, and hardly spins between calls.
	quietGap      = 2 * time.Millisecond
	spinWhenQuiet = 15 * time.Microsecond
	// pausesPerYield is how long a spinning goroutine keeps its core from the host's other goroutines.
	pausesPerYield     = 1024
	pausesPerClockRead = 128
	// helperPatience is how many empty shares in a row end a helper's search for chunks. The caller looks at all.
	helperPatience = 4
)

// The states of a worker. Whoever moves one from idle or parked to claimed writes its assignment, and publishes that by
// storing assigned. Whoever moves one from parked, unless it is the worker itself, sends to wake.
const (
	busy int32 = iota
	idle
	parked
	claimed
	assigned
)

// worker spins on a word of its own, so that giving work to one disturbs no other.
type worker struct {
	state      atomic.Int32
	assignment assignment
	wake       chan struct{}
	_          cpu.CacheLinePad
}

// assignment is a task, or else a part in a loop.
type assignment struct {
	task func()
	team team
}

// workerSet is the compute workers and the work on offer to them.
type workerSet struct {
	// workers has a place for each core. The first has no goroutine: it is lent to a caller that waits.
	workers     []worker
	isFirstLent atomic.Bool
	stopped     sync.WaitGroup

	mu     sync.Mutex
	tasks  fifo
	closed bool
	// isQueueDue is true when there are tasks or the set is closed. A worker announces that it parks and then reads
	// this; enqueue sets it and then looks for parked workers. So one of the two sees the other.
	isQueueDue atomic.Bool

	_ cpu.CacheLinePad
	// calls counts the goroutines between BeginCall and EndCall, and inTasks the workers that run tasks. They are
	// only hints, and order nothing.
	calls, inTasks atomic.Int32
	_              cpu.CacheLinePad
}

func (s *workerSet) start(cores int) {
	s.workers = make([]worker, cores)
	for id := 1; id < cores; id++ {
		s.workers[id].wake = make(chan struct{}, 1)
		s.workers[id].state.Store(idle)
		s.stopped.Go(func() { s.serve(id) })
	}
}

// fitting returns how many workers have a core beside the calls in flight. They are those with the lowest numbers.
func (s *workerSet) fitting() int { return max(len(s.workers)-max(int(s.calls.Load()), 1), 0) }

// free returns how many threads could join a loop.
func (s *workerSet) free() int {
	free := s.fitting() - int(s.inTasks.Load())
	if s.isFirstLent.Load() {
		free++
	}
	return max(free, 0)
}

// assign gives work to the preferred worker, or else to the next that is free. It reports false if none is.
func (s *workerSet) assign(preferred int, work assignment) bool {
	places := 1 + s.fitting()
	for i := range places {
		id := (preferred + i) % places
		w := &s.workers[id]
		state := w.state.Load()
		if state != idle && state != parked || id == 0 && work.task != nil || !w.state.CompareAndSwap(state, claimed) {
			continue
		}
		w.assignment = work
		w.state.Store(assigned)
		if state == parked {
			w.wake <- struct{}{}
		}
		return true
	}
	return false
}

func (s *workerSet) serve(id int) {
	w := &s.workers[id]
	for isQuiet := false; ; {
		switch {
		case w.state.Load() == assigned:
			s.perform(w)
		case s.isQueueDue.Load() && w.state.CompareAndSwap(idle, busy):
			task, closed := s.takeTask()
			if task == nil && closed {
				return
			}
			s.runTask(w, task)
		case !s.spin(id, isQuiet) && w.state.CompareAndSwap(idle, parked):
			start := time.Now()
			if !s.isQueueDue.Load() || !w.state.CompareAndSwap(parked, idle) {
				<-w.wake
			}
			isQuiet = time.Since(start) > quietGap
		}
	}
}

// perform does what a worker was assigned, and leaves it idle.
func (s *workerSet) perform(w *worker) {
	work := w.assignment
	w.assignment = assignment{}
	if work.task != nil {
		s.runTask(w, work.task)
		return
	}
	done := work.team.work(s, helperPatience)
	w.state.Store(idle) // It comes first, so that the caller's next loop finds the worker free.
	if done > 0 {
		work.team.loop.helped.Add(int32(done))
	}
}

func (s *workerSet) runTask(w *worker, task func()) {
	if task != nil {
		s.inTasks.Add(1)
		task()
		s.inTasks.Add(-1)
	}
	w.state.Store(idle)
}

func (s *workerSet) takeTask() (task func(), closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	task = s.tasks.pop()
	s.isQueueDue.Store(len(s.tasks) > 0 || s.closed)
	return task, s.closed
}

// spin reports whether work came while it was worth waiting for.
func (s *workerSet) spin(id int, isQuiet bool) bool {
	w := &s.workers[id]
	betweenCalls := spinBetweenCalls
	if isQuiet {
		betweenCalls = spinWhenQuiet
	}
	var start time.Time
	for pauses := 1; ; pauses++ {
		if w.state.Load() == assigned || s.isQueueDue.Load() && w.state.Load() == idle {
			return true
		}
		pause()
		if pauses%pausesPerClockRead != 0 {
			continue
		}
		if start.IsZero() {
			start = time.Now()
		}
		waited := time.Since(start)
		if id > s.fitting() || waited > spinDuringCall || waited > betweenCalls && s.calls.Load() == 0 {
			return false
		}
		if pauses%pausesPerYield == 0 {
			runtime.Gosched()
		}
	}
}

// helpUntil lets a caller take the first worker's place, if that is free, while it spins.
func (s *workerSet) helpUntil(isOver func() bool) bool {
	w := &s.workers[0]
	if s.isFirstLent.CompareAndSwap(false, true) {
		w.state.Store(idle)
		defer s.leave(w)
	} else {
		w = new(worker)
	}
	start := time.Now()
	for pauses := 1; !isOver(); pauses++ {
		if w.state.Load() == assigned {
			s.perform(w)
			start = time.Now()
		}
		pause()
		if pauses%pausesPerYield == 0 {
			if time.Since(start) > spinDuringCall {
				return false
			}
			runtime.Gosched()
		}
	}
	return true
}

// leave drops an assignment that has just come: a loop does not depend on its helpers.
func (s *workerSet) leave(w *worker) {
	for !w.state.CompareAndSwap(idle, busy) && !w.state.CompareAndSwap(assigned, busy) {
		runtime.Gosched()
	}
	s.isFirstLent.Store(false)
}

// rouse wakes w if it is parked, and reports whether it was.
func (w *worker) rouse() bool {
	if w.state.Load() != parked || !w.state.CompareAndSwap(parked, idle) {
		return false
	}
	w.wake <- struct{}{}
	return true
}

// enqueue reports false if no worker will ever run the task.
func (s *workerSet) enqueue(task func()) bool {
	s.mu.Lock()
	if s.closed || len(s.workers) == 1 {
		s.mu.Unlock()
		return false
	}
	s.tasks = append(s.tasks, task)
	s.isQueueDue.Store(true)
	s.mu.Unlock()
	for id := 1; id < len(s.workers) && !s.workers[id].rouse(); {
		id++
	}
	return true
}

func (s *workerSet) close() {
	s.mu.Lock()
	s.closed = true
	s.isQueueDue.Store(true)
	s.mu.Unlock()
	for id := range s.workers {
		s.workers[id].rouse()
	}
	s.stopped.Wait()
}
