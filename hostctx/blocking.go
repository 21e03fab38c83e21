package hostctx

import (
	"sync"

	"github.com/kfrt/kfrt/status"
)

// blockingQueue runs tasks on goroutines that exist only while there is work.
type blockingQueue struct {
	maxRunning, maxWaiting int

	mu      sync.Mutex
	waiting fifo
	running int
	closed  bool
	drained sync.WaitGroup
}

func (q *blockingQueue) enqueue(task func()) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return status.Errorf(status.FailedPrecondition, "the host context is closed")
	case q.running < q.maxRunning:
		q.running++
		q.drained.Go(func() { q.drain(task) })
	case len(q.waiting) < q.maxWaiting:
		q.waiting = append(q.waiting, task)
	default:
		return status.Errorf(status.ResourceExhausted, "the queue of blocking work is full, at %d tasks", q.maxWaiting)
	}
	return nil
}

func (q *blockingQueue) drain(task func()) {
	for task != nil {
		task()
		q.mu.Lock()
		task = q.waiting.pop()
		if task == nil {
			q.running--
		}
		q.mu.Unlock()
	}
}

func (q *blockingQueue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.drained.Wait()
}

type fifo []func()

// pop removes the oldest task. It returns nil if there is none.
func (f *fifo) pop() func() {
	if len(*f) == 0 {
		return nil
	}
	task := (*f)[0]
	(*f)[0] = nil
	*f = (*f)[1:]
	return task
}
