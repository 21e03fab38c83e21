package executor

import (
	"context"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/tensor"
)

// task is an asynchronous kernel of a serial list, between its launch and its join. A handle to it travels between
// the two in a register.
type task struct {
	lane    *lane
	cancel  context.CancelFunc
	outputs []*tensor.Tensor
	err     error
	// done is closed after outputs and err are written.
	done chan struct{}
}

// launch starts the record of a task, and takes the step's inputs for it.
func (l *lane) launch(s *step, registers []*tensor.Tensor) (*task, []*tensor.Tensor) {
	ctx, cancel := context.WithCancel(l.punctual.Context)
	t := &task{lane: l.runner.takeLane(), cancel: cancel, done: make(chan struct{})}
	t.lane.begin(ctx, l.depth)
	l.launched = append(l.launched, t)
	inputs := takeAll(s.inputs, registers)
	registers[s.first] = tensor.NewHandle(tensor.Resource, t)
	return t, inputs
}

func (t *task) finish(err error) {
	t.err = t.lane.end(err)
	close(t.done)
}

// await waits for a task to finish, and leaves its outputs to the caller.
func (l *lane) await(t *task) {
	host := l.runner.executor.env.Host
	host.EndCall()
	<-t.done
	host.BeginCall()
	t.cancel()
	l.runner.returnLane(t.lane)
}

func (l *lane) abandonTasks() {
	for _, t := range l.launched {
		t.cancel()
	}
	for _, t := range l.launched {
		l.await(t)
		l.releaseAll(t.outputs)
	}
	clear(l.launched)
	l.launched = l.launched[:0]
}

// join waits for a launched step, and gives its outputs.
type join struct{}

func (join) perform(l *lane, s *step, registers []*tensor.Tensor) error {
	t := tensor.Flat[any](s.inputs[0].take(registers))[0].(*task)
	l.launched = slices.DeleteFunc(l.launched, func(other *task) bool { return other == t })
	l.await(t)
	copy(registers[s.first:s.end], t.outputs)
	return t.err
}

// launchKernel starts an asynchronous kernel.
type launchKernel struct{ kernel *fallback.Kernel }

func (k launchKernel) perform(l *lane, s *step, registers []*tensor.Tensor) error {
	t, inputs := l.launch(s, registers)
	t.outputs = make([]*tensor.Tensor, k.kernel.NumOutputs())
	done := t.finish
	if l.tracer != nil {
		event := t.lane.startEvent(s, inputs)
		done = func(err error) {
			t.lane.finishEvent(event, t.outputs)
			t.finish(err)
		}
	}
	// The kernel may use its context until after it is done, when the lane's own is being reused.
	t.lane.invoker.SetContext(t.lane.punctual.Context)
	t.lane.invoker.Start((*invoke.Kernel)(k.kernel), inputs, t.outputs, done)
	return nil
}
