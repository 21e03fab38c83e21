package executor

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// lane is the state of one goroutine of a call.
type lane struct {
	runner  *Runner
	invoker *invoke.Invoker
	pool    *tensor.Pool
	id      int
	tracer  func(TraceEvent)

	// ctx is the call's context, or punctual if that has a deadline.
	ctx       context.Context
	punctual  punctualContext
	canCancel bool
	checks    uint
	isStopped *atomic.Bool

	// stack holds the windows of registers. Everything from top on is nil.
	stack []*tensor.Tensor
	top   int
	// arguments holds the inputs of the kernel that is running.
	arguments       []*tensor.Tensor
	depth, maxDepth int
	// launched lists the tasks that have not been joined.
	launched []*task
	// unwound names the functions that an error has left so far.
	unwound []string

	// The rest is for a lane that runs streams. ownArena holds its small tensors.
	ownArena *hostctx.Arena
	stream   int
	after    []int
	// isSuspended is set when a stream leaves its end to an asynchronous kernel.
	isInCall, isSuspended bool
}

func (l *lane) begin(ctx context.Context, depth int) {
	l.watch(ctx)
	l.depth = depth
}

// end lets go of the call, and completes its error.
func (l *lane) end(err error) error {
	l.abandonTasks()
	l.watch(context.Background())
	if err == nil {
		return nil
	}
	failure := *status.From(err)
	failure.Calls = slices.Concat(failure.Calls, l.unwound)
	l.unwound = nil
	return &failure
}

// push returns a window of n empty registers. When the stack grows, older windows stay where they are.
func (l *lane) push(n int) []*tensor.Tensor {
	if l.top+n > len(l.stack) {
		l.stack = make([]*tensor.Tensor, 2*(l.top+n))
	}
	l.top += n
	return l.stack[l.top-n : l.top : l.top]
}

// pop gives back the newest window, which must be empty.
func (l *lane) pop(window []*tensor.Tensor) { l.top -= len(window) }

func (l *lane) release(register **tensor.Tensor) {
	l.pool.Release(*register)
	*register = nil
}

func (l *lane) releaseAll(registers []*tensor.Tensor) {
	for i := range registers {
		l.release(&registers[i])
	}
}

// discard lets go of the operands that a step would have consumed.
func (l *lane) discard(operands []operand, registers []*tensor.Tensor) {
	for i := range operands {
		if o := &operands[i]; o.access == move {
			l.release(&registers[o.register])
		}
	}
}

// invoke runs a routine whose arguments are in place, and puts references to its results in results.
func (l *lane) invoke(r *routine, registers, results []*tensor.Tensor) error {
	for _, i := range r.ignored {
		l.release(&registers[i])
	}
	if err := l.run(r.steps, registers); err != nil {
		return err
	}
	for i := range r.results {
		result := &r.results[i]
		t, err := result.takeAlive(registers)
		if err != nil {
			return err
		}
		results[result.index] = t
	}
	return nil
}

func (l *lane) run(steps []step, registers []*tensor.Tensor) error {
	for i := range steps {
		s := &steps[i]
		err := l.checkContext()
		switch {
		case err != nil:
		case s.isPlain:
			err = l.invoker.Invoke((*invoke.Kernel)(s.kernel), l.gather(s, registers), registers[s.first:s.end], s.borrowed)
		case s.guard != nil:
			err = l.runGuarded(s, registers)
		default:
			err = l.runStep(s, registers)
		}
		if err != nil {
			return status.WithNode(err, s.node, s.op)
		}
		for _, register := range s.unused {
			l.release(&registers[register])
		}
	}
	return nil
}

func (l *lane) runStep(s *step, registers []*tensor.Tensor) error {
	switch {
	case s.action != nil:
		return s.action.perform(l, s, registers)
	case l.tracer != nil:
		return l.traceKernel(s, l.gather(s, registers), registers[s.first:s.end])
	}
	return l.runKernel(s, l.gather(s, registers), registers[s.first:s.end])
}

func (l *lane) runKernel(s *step, inputs, outputs []*tensor.Tensor) error {
	if !s.isForHost {
		return l.invoker.Invoke((*invoke.Kernel)(s.kernel), inputs, outputs, s.borrowed)
	}
	if err := l.invoker.InvokeForHost((*invoke.Kernel)(s.kernel), inputs, outputs, s.borrowed); err != nil {
		return err
	}
	return l.runner.checkResultBytes(l.runner.resultBytes.Add(int64(totalBytes(outputs))))
}

// gather returns the inputs of a kernel's step.
func (l *lane) gather(s *step, registers []*tensor.Tensor) []*tensor.Tensor {
	if len(s.inputs) > len(l.arguments) {
		l.arguments = make([]*tensor.Tensor, len(s.inputs))
	}
	arguments := l.arguments[:len(s.inputs)]
	for i := range arguments {
		switch o := &s.inputs[i]; o.access {
		case move:
			arguments[i], registers[o.register] = registers[o.register], nil
		case fixed:
			arguments[i] = o.constant
		case borrow:
			arguments[i] = registers[o.register]
		default:
			arguments[i] = registers[o.register].Retain()
		}
	}
	return arguments
}
