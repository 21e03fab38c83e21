package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

type asyncTensor = async.Value[*tensor.Tensor]

// Start runs the model on async values, and returns at once. Unlike [Callable.CallAsync], it begins each piece of work as
// soon as the inputs that it needs are available, sets each output as soon as it has been computed, and lets an error
// reach only the outputs that depend on it. An optional input may hold nil.
//
// done becomes available when the whole call has ended, its effects included, and holds its first error. The inputs are
// free from then on. A call that waits for an input or an asynchronous kernel holds no goroutine, unless that kernel is
// inside a loop or a branch.
//
// The call counts against [WithMaxCalls] until it is done. The end of ctx, or Close, fails the inputs that have not come.
// Close waits for the rest, so a continuation of an output must not call it; one of done may.
func (c *Callable) Start(ctx context.Context, inputs ...async.Value[*tensor.Tensor]) (outputs []async.Value[*tensor.Tensor], done async.Chain) {
	call := &startedCall{Callable: c, ctx: ctx, inputs: slices.Clone(inputs), done: async.New[struct{}]()}
	for range c.results {
		call.outputs = append(call.outputs, async.New[*tensor.Tensor]())
	}
	call.enter()
	return slices.Clone(call.outputs), call.done
}

// startedCall is a call of [Callable.Start].
type startedCall struct {
	*Callable
	ctx             context.Context
	slot            *callSlot
	target          *compiled
	inputs, outputs []asyncTensor
	done            async.Chain
}

func (c *startedCall) enter() {
	gate := c.compiled.core.gate
	err := c.checkCounts(len(c.inputs), len(c.outputs))
	if i := slices.Index(c.inputs, asyncTensor{}); i >= 0 {
		err = status.Errorf(status.InvalidArgument, "input %d is the zero async value", i)
	}
	if err == nil {
		c.slot, err = gate.enter(c.ctx)
	}
	if err == nil {
		if c.target, err = c.compiled.forCall(c.ctx, c.mayGive); err != nil {
			gate.leave(c.slot, err)
		}
	}
	switch {
	case err != nil:
		c.refuse(err)
	case gate.turns == nil || gate.turns.TryAcquire(1):
		c.run()
	default:
		go c.awaitTurn()
	}
}

// mayGive reports whether an argument is given, or is late and so may yet be.
func (c *startedCall) mayGive(argument int) bool {
	i := slices.Index(c.arguments, argument)
	if i < 0 {
		return false
	}
	tensors, err := readValues(c.inputs[i : i+1])
	return err != nil || tensors[0] != nil
}

func (c *startedCall) awaitTurn() {
	gate := c.compiled.core.gate
	if err := gate.turns.Acquire(c.ctx, 1); err != nil {
		gate.leave(c.slot, err)
		c.refuse(status.From(err))
		return
	}
	c.run()
}

func (c *startedCall) refuse(err error) {
	for _, output := range c.outputs {
		output.SetError(err)
	}
	c.done.SetError(err)
}

func (c *startedCall) run() {
	gate := c.compiled.core.gate
	arguments, abandon := c.checkedArguments()
	stopWatchingContext := context.AfterFunc(c.ctx, func() { abandon(status.From(c.ctx.Err())) })
	stopWatchingClose := context.AfterFunc(gate.closing, func() { abandon(errClosed) })
	program := c.target.general
	if tensors, err := readValues(arguments); err == nil {
		program = c.target.programFor(tensors)
	}
	results := make([]asyncTensor, len(c.compiled.entry.Outputs))
	for i, result := range c.results {
		results[result] = c.outputs[i]
	}
	runner := gate.runnerOf(c.slot)
	runner.Start(c.ctx, program.Select(c.wanted), arguments, results, func(err error) {
		stopWatchingContext()
		stopWatchingClose()
		gate.putRunner(c.slot, runner)
		if gate.turns != nil {
			gate.turns.Release(1)
		}
		gate.leave(c.slot, err)
		if err != nil {
			c.done.SetError(err)
			return
		}
		c.done.Set(struct{}{})
	})
}

// checkedArguments returns the program's arguments, held to the signature, and a function that fails those that are late.
func (c *startedCall) checkedArguments() (arguments []asyncTensor, abandon func(error)) {
	entry := c.compiled.entry
	given := slices.Repeat([]asyncTensor{async.Ready[*tensor.Tensor](nil)}, len(entry.Inputs))
	for i, input := range c.inputs {
		given[c.arguments[i]] = input
	}
	arguments = make([]asyncTensor, len(given))
	isSettled := make([]atomic.Bool, len(given))
	settle := func(i int, t *tensor.Tensor, err error) {
		if isSettled[i].Swap(true) {
			return
		}
		if err == nil {
			t, err = entry.argument(i, t)
		}
		if err != nil {
			arguments[i].SetError(err)
			return
		}
		arguments[i].Set(t)
	}
	for i, input := range given {
		arguments[i] = async.New[*tensor.Tensor]()
		input.AndThen(func() {
			t, err := input.Get()
			settle(i, t, err)
		})
	}
	return arguments, func(err error) {
		for i := range given {
			settle(i, nil, err)
		}
	}
}
