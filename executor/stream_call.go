package executor

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/tensor"
)

// streamCall is the state of a call that runs as streams. Its runner reuses it. A helper may come after the call that
// asked for it has ended, so a goroutine touches nothing but mu and ready until it has taken a stream.
type streamCall struct {
	runner    *Runner
	program   *Program
	plan      *streamPlan
	ctx       context.Context
	registers []*tensor.Tensor
	// inputs stands, for each stream, for the async values that it waits for.
	inputs []async.Latch

	// A blocking call has results, and its first error stops all its streams. Any other has outputs and whenOver.
	results  []*tensor.Tensor
	outputs  []async.Value[*tensor.Tensor]
	whenOver func(error)
	// isStopped is only a request, and orders nothing.
	isStopped atomic.Bool

	mu sync.Mutex
	// ready lists the streams that can run, the next one last.
	ready []int32
	// unfinished counts the streams that have not ended, and working the goroutines that hold a lane.
	unfinished, working int
	failure             error
	// lanes is all that streams have run on, and idleLanes those that nobody holds.
	lanes, idleLanes []*lane

	// needsCaller tells a caller that spins to look at the rest, and wake one that blocks.
	needsCaller atomic.Bool
	wake        chan struct{}
	// These are methods, bound once so that passing them allocates nothing.
	help     func()
	isNeeded func() bool
}

func (c *streamCall) begin(ctx context.Context, p *Program, plan *streamPlan) {
	if c.help == nil {
		c.wake = make(chan struct{}, 1)
		c.help = c.work
		c.isNeeded = c.needsCaller.Load
	}
	c.ctx = ctx
	c.program = p
	c.plan = plan
	c.isStopped.Store(false)
	c.registers = slices.Grow(c.registers[:0], plan.registers)[:plan.registers]
	if len(c.inputs) < len(plan.streams) {
		c.inputs = make([]async.Latch, len(plan.streams))
	}
	for i := range plan.streams {
		// One more is for the start, so that nothing runs, and the call cannot end, before it is set up.
		c.inputs[i].Reset(plan.streams[i].inputs + plan.streams[i].arguments + 1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unfinished = len(plan.streams)
	c.working = 1
	c.failure = nil
}

// open lets the streams run, and reports whether that has ended the call.
func (c *streamCall) open() (isOver bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.plan.streams {
		if c.inputs[i].Arrive(nil) {
			c.enqueue(int32(i))
		}
	}
	c.working--
	return c.isOver()
}

func (c *streamCall) isOver() bool { return c.unfinished == 0 && c.working == 0 }

// enqueue needs mu.
func (c *streamCall) enqueue(stream int32) {
	streams := c.plan.streams
	place, _ := slices.BinarySearchFunc(c.ready, streams[stream].priority, func(other int32, priority int) int { return priority - streams[other].priority })
	c.ready = slices.Insert(c.ready, place, stream)
}

// finish tells a stream's successors that its values are available, or have failed. It needs mu.
func (c *streamCall) finish(stream int32, err error) {
	c.unfinished--
	if err != nil && c.failure == nil {
		c.failure = err
		c.isStopped.Store(c.whenOver == nil)
	}
	for _, successor := range c.plan.streams[stream].successors {
		if c.inputs[successor].Arrive(err) {
			c.enqueue(successor)
		}
	}
}

// finishOutside is finish for a goroutine that is not the executor's to compute on.
func (c *streamCall) finishOutside(stream int32, err error) {
	c.mu.Lock()
	c.finish(stream, err)
	c.mu.Unlock()
	c.runner.executor.resumer.resume(c.help)
}

// receive takes an argument, or its error.
func (c *streamCall) receive(index int, t *tensor.Tensor, err error) (isReady bool) {
	if err == nil {
		c.registers[index], err = c.runner.adopt(c.program, t)
	}
	stream := c.plan.arguments[index]
	if !c.inputs[stream].Arrive(err) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.enqueue(stream)
	return true
}

// work runs streams until none is ready, and offers those that it cannot run yet to idle workers.
func (c *streamCall) work() {
	c.mu.Lock()
	if len(c.ready) == 0 {
		c.mu.Unlock()
		return
	}
	l := c.takeLane()
	for len(c.ready) > 0 {
		stream := c.ready[len(c.ready)-1]
		c.ready = c.ready[:len(c.ready)-1]
		if c.plan.streams[stream].mayBlock {
			go c.workApart(c.takeLane(), stream)
			continue
		}
		hasMore := len(c.ready) > 0
		c.mu.Unlock()
		if hasMore && !c.runner.executor.env.Host.Offer(c.help) && !c.needsCaller.Load() {
			c.alertCaller()
		}
		hasEnded, err := c.run(l, stream)
		c.mu.Lock()
		if hasEnded {
			c.finish(stream, err)
		}
	}
	c.leave(l)
}

// workApart runs a stream that waits inside a loop or a branch, and so must not hold a worker.
func (c *streamCall) workApart(l *lane, stream int32) {
	host := c.runner.executor.env.Host
	host.BeginCall()
	_, err := c.run(l, stream)
	host.EndCall()
	c.finishOutside(stream, err)
	c.mu.Lock()
	c.leave(l)
}

// takeLane needs mu.
func (c *streamCall) takeLane() *lane {
	if len(c.idleLanes) == 0 {
		c.lanes = append(c.lanes, c.runner.newStreamLane())
		c.idleLanes = append(c.idleLanes, c.lanes[len(c.lanes)-1])
	}
	l := c.idleLanes[len(c.idleLanes)-1]
	c.idleLanes = c.idleLanes[:len(c.idleLanes)-1]
	c.working++
	if !l.isInCall {
		l.isInCall = true
		l.allowHolding(c.program)
	}
	return l
}

// leave returns a lane, unlocks mu, and sees to the end of the call if nothing else is left.
func (c *streamCall) leave(l *lane) {
	c.idleLanes = append(c.idleLanes, l)
	c.working--
	isOver, whenOver := c.isOver(), c.whenOver
	c.mu.Unlock()
	switch {
	case isOver && whenOver != nil:
		whenOver(c.end())
	case isOver:
		c.alertCaller()
	}
}

func (c *streamCall) alertCaller() {
	c.needsCaller.Store(true)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// run reports false if the stream has started an asynchronous kernel, which will finish it.
func (c *streamCall) run(l *lane, index int32) (hasEnded bool, err error) {
	s := &c.plan.streams[index]
	l.isSuspended = false
	if err = c.inputs[index].Err(); err == nil {
		l.begin(c.ctx, 0)
		l.stream, l.after = int(index), s.after
		l.watchStop(&c.isStopped)
		err = l.end(l.run(s.steps, c.registers))
	}
	for i := range s.results {
		err = c.deliver(l, &s.results[i], err)
	}
	return !l.isSuspended, err
}

// deliver hands over a result, or else the error of its stream.
func (c *streamCall) deliver(l *lane, r *result, err error) error {
	var t *tensor.Tensor
	if err == nil {
		t, err = l.exportResult(r, c.registers, c.program.entry.resultTypes[r.index])
	}
	switch {
	case c.whenOver == nil:
		c.results[r.index] = t
	case err != nil:
		c.outputs[r.index].SetError(err)
	default:
		c.outputs[r.index].Set(t)
	}
	return err
}

// await is the caller's part in a blocking call.
func (c *streamCall) await() {
	host := c.runner.executor.env.Host
	for {
		c.needsCaller.Store(false)
		c.work()
		c.mu.Lock()
		isOver := c.isOver()
		c.mu.Unlock()
		if isOver {
			return
		}
		for !host.HelpUntil(c.isNeeded) {
			host.EndCall()
			<-c.wake
			host.BeginCall()
		}
	}
}

// end lets go of the call, once no stream is left, and returns its first error.
func (c *streamCall) end() error {
	err := c.failure
	if err != nil {
		c.runner.main.releaseAll(c.registers)
	}
	for _, l := range c.lanes {
		l.isInCall = false
		l.invoker.ResetHolding(0)
	}
	for _, l := range c.lanes {
		l.ownArena.Reset()
		l.pool.Balance(c.lanes[0].pool)
	}
	c.runner.arena.Reset()
	c.ctx, c.program, c.plan = nil, nil, nil
	c.results, c.outputs, c.whenOver = nil, nil, nil
	return err
}
