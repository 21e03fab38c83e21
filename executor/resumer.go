package executor

import (
	"sync"

	"github.com/kfrt/kfrt/hostctx"
)

// resumer runs what the arrival of a value has made ready, so that the goroutine which set the value need not. Its
// goroutines stand in for callers: there are at most as many as cores, and only while there is work.
type resumer struct {
	host *hostctx.Host

	mu      sync.Mutex
	waiting []func()
	running int
}

func (r *resumer) resume(task func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = append(r.waiting, task)
	if r.running < r.host.Cores() {
		r.running++
		go r.drain()
	}
}

func (r *resumer) drain() {
	r.host.BeginCall()
	defer r.host.EndCall()
	for task := r.next(); task != nil; task = r.next() {
		task()
	}
}

func (r *resumer) next() func() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) == 0 {
		r.running--
		return nil
	}
	task := r.waiting[0]
	r.waiting[0] = nil
	r.waiting = r.waiting[1:]
	return task
}
