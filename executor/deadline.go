package executor

import (
	"context"
	"sync/atomic"
	"time"
)

// stepsPerClockRead spreads the cost of reading the clock over several steps. A step that takes long
// checks the context itself.
const stepsPerClockRead = 8

// punctualContext reads the clock to tell whether its deadline has passed. An ordinary context waits for a
// timer, which Go runs 10 to 20 ms late while every core is computing.
type punctualContext struct {
	context.Context
	deadline time.Time
}

func (c *punctualContext) Err() error {
	err := c.Context.Err()
	if err == nil && time.Until(c.deadline) <= 0 {
		return context.DeadlineExceeded
	}
	return err
}

// watch makes ctx the context of the lane and its kernels.
func (l *lane) watch(ctx context.Context) {
	l.ctx = ctx
	l.canCancel = ctx.Done() != nil
	l.isStopped = nil
	l.punctual.Context = ctx
	if deadline, ok := ctx.Deadline(); ok {
		l.ctx, l.punctual.deadline = &l.punctual, deadline
	}
	l.invoker.SetContext(l.ctx)
}

// watchStop makes the lane also give up when another stream of its call has failed.
func (l *lane) watchStop(isStopped *atomic.Bool) {
	l.canCancel = true
	l.isStopped = isStopped
}

func (l *lane) checkContext() error {
	if !l.canCancel {
		return nil
	}
	return l.askContext()
}

func (l *lane) askContext() error {
	if l.isStopped != nil && l.isStopped.Load() {
		return context.Canceled
	}
	l.checks++
	if l.checks%stepsPerClockRead == 0 {
		return l.ctx.Err()
	}
	return l.punctual.Context.Err()
}
