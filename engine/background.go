package engine

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kfrt/kfrt/hostctx"
)

// background runs one optional job at a time, apart from any call.
type background struct {
	host    *hostctx.Host
	closing context.Context
	isBusy  atomic.Bool
	running sync.WaitGroup
}

// try starts a job, unless another is running. Only a call that is inside the gate may use it.
func (b *background) try(job func(context.Context)) {
	if !b.isBusy.CompareAndSwap(false, true) {
		return
	}
	b.running.Go(func() {
		defer b.isBusy.Store(false)
		b.host.BeginCall()
		defer b.host.EndCall()
		job(&yieldingContext{Context: b.closing})
	})
}

// yieldingContext gives up the core when it is asked for its error, which passes do at every node. Go would otherwise let
// a call wait for a whole time slice.
type yieldingContext struct {
	context.Context
	resumed atomic.Int64
}

func (c *yieldingContext) Err() error {
	const turn = 200 * time.Microsecond
	if time.Since(epoch)-time.Duration(c.resumed.Load()) > turn {
		runtime.Gosched()
		c.resumed.Store(int64(time.Since(epoch)))
	}
	return c.Context.Err()
}
