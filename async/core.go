package async

import (
	"runtime"
	"sync/atomic"
)

// core is the part of a value that does not depend on its type.
type core struct {
	// waiters is a stack of continuations, or published once the value is available. Swapping in
	// published orders the writes of the result and err before every read of them.
	waiters atomic.Pointer[waiter]
	// claimed elects the one producer. It orders nothing.
	claimed atomic.Bool
	err     error
}

type waiter struct {
	run  func()
	next *waiter
}

var published = new(waiter)

func (c *core) isAvailable() bool { return c.waiters.Load() == published }

func (c *core) claim() {
	if c.claimed.Swap(true) {
		panic("async: value set twice")
	}
}

func (c *core) andThen(run func()) {
	head := c.waiters.Load()
	if head != published {
		w := &waiter{run: run}
		for ; head != published; head = c.waiters.Load() {
			w.next = head
			if c.waiters.CompareAndSwap(head, w) {
				return
			}
		}
	}
	run()
}

func (c *core) publish() {
	if waiters := c.waiters.Swap(published); waiters != nil {
		notify(reversed(waiters))
	}
}

func reversed(w *waiter) (head *waiter) {
	for w != nil {
		w.next, head, w = head, w, w.next
	}
	return head
}

const (
	maxNesting = 128            // notifications in progress before a stack is measured
	maxFrames  = 2 * maxNesting // each nested notification adds more than two frames
)

// notifying counts the notifications in progress on all goroutines. Go has no goroutine-local
// storage, so this stands in for the nesting depth, of which it is an upper bound. It orders nothing.
var notifying atomic.Int32

func notify(w *waiter) {
	defer notifying.Add(-1)
	if notifying.Add(1) > maxNesting && stackIsDeep() {
		go notify(w)
		return
	}
	for ; w != nil; w = w.next {
		w.run()
	}
}

func stackIsDeep() bool {
	var frame [1]uintptr
	return runtime.Callers(maxFrames, frame[:]) > 0
}
