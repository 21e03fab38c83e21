package fallback

import (
	"context"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// RunBlocking is the usual body of [AsyncOpKernel.ComputeAsync]. It runs work on the host's blocking queue,
// and passes done its error, its panic, or the queue's refusal.
func (ctx *OpKernelContext) RunBlocking(done func(error), work func() error) {
	guarded := func() (err error) {
		defer func() {
			if value := recover(); value != nil {
				err = hostctx.Recovered(value)
			}
		}()
		if err := ctx.frame.Call.Err(); err != nil {
			return err
		}
		return work()
	}
	if err := ctx.Host().EnqueueBlocking(func() { done(guarded()) }); err != nil {
		done(err)
	}
}

// Run runs a kernel once its inputs are available, and returns its outputs at once. An input's error, or
// the end of ctx, skips the kernel and becomes every output. The inputs stay the caller's. The chain is
// available when the kernel has finished, which tells of one that has no outputs.
func (e *Environment) Run(ctx context.Context, k *Kernel, inputs ...async.Value[*tensor.Tensor]) ([]async.Value[*tensor.Tensor], async.Chain) {
	results := make([]async.Value[*tensor.Tensor], k.NumOutputs())
	finished := async.New[struct{}]()
	for i := range results {
		results[i] = async.New[*tensor.Tensor]()
	}
	outputs := make([]*tensor.Tensor, len(results))
	publish := func(err error) {
		if err != nil {
			for _, result := range results {
				result.SetError(err)
			}
			finished.SetError(err)
			return
		}
		for i, result := range results {
			result.Set(outputs[i])
		}
		finished.Set(struct{}{})
	}
	async.RunWhenReady(inputs, func() {
		arguments, err := readInputs(ctx, inputs)
		if err != nil {
			publish(status.WithNode(err, k.Name(), k.Op()))
			return
		}
		invoker := e.newInvoker(nil)
		invoker.SetContext(ctx)
		invoker.Start((*invoke.Kernel)(k), arguments, outputs, publish)
	})
	return results, finished
}

// readInputs returns a new reference to each of the available values.
func readInputs(ctx context.Context, values []async.Value[*tensor.Tensor]) ([]*tensor.Tensor, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	tensors := make([]*tensor.Tensor, len(values))
	for i, value := range values {
		var err error
		if tensors[i], err = value.Get(); err != nil {
			return nil, err
		}
	}
	for _, t := range tensors {
		if t != nil {
			t.Retain()
		}
	}
	return tensors, nil
}
