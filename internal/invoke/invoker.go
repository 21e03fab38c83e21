package invoke

import (
	"context"
	"sync/atomic"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/tensor"
)

// Invoker runs kernels, one at a time, and recycles what they need so that a warm run allocates nothing.
// An executor keeps one per goroutine of a call.
type Invoker struct{ frame Frame }

// New returns an invoker for the kernels of an environment. Intermediate tensors come from scratch, usually a
// [hostctx.Arena], or from the host's allocator if that is nil.
func New(host *hostctx.Host, environment any, maxTensorBytes int, scratch tensor.Allocator) *Invoker {
	if scratch == nil {
		scratch = host.Allocator()
	}
	v := &Invoker{Frame{Host: host, Environment: environment, Call: context.Background(), Scratch: scratch, Locals: map[any]any{}}}
	v.frame.Pool.MaxBytes = maxTensorBytes
	return v
}

// sibling returns a new invoker for the same environment.
func (f *Frame) sibling(scratch tensor.Allocator) *Invoker {
	v := New(f.Host, f.Environment, f.Pool.MaxBytes, scratch)
	v.SetMeter(f.Meter)
	return v
}

// SetMeter sets what counts the strings, lists and tables of the kernels.
func (v *Invoker) SetMeter(meter *Meter) { v.frame.Meter = meter }

// SetContext sets the context that kernels see from now on.
func (v *Invoker) SetContext(ctx context.Context) { v.frame.Call = ctx }

// Pool returns the pool of the invoker's tensors. Releasing through it recycles their headers.
func (v *Invoker) Pool() *tensor.Pool { return &v.frame.Pool }

// TakeFlops returns the operations that kernels have counted since it was last called.
func (v *Invoker) TakeFlops() int64 {
	flops := v.frame.Flops
	v.frame.Flops = 0
	return flops
}

// Invoke runs a synchronous kernel, and clears inputs. It consumes one reference to each input, even if it
// fails, except those whose bit is set in borrowed: they stay the caller's and are only read. outputs must hold
// only nils; on success each is a tensor with one reference for the caller. Errors name the node.
func (v *Invoker) Invoke(k *Kernel, inputs, outputs []*tensor.Tensor, borrowed uint64) (err error) {
	f := &v.frame
	defer func() {
		if f.Kernel != nil {
			err = f.finish(hostctx.Recovered(recover()))
		}
	}()
	f.Unowned = borrowed
	err = f.begin(k, inputs, outputs)
	if err == nil {
		err = k.spec.Compute(f)
	}
	return f.finish(err)
}

// InvokeForHost is [Invoker.Invoke] for a node whose outputs leave the call. It allocates them outside the
// scratch memory, which saves copying them.
func (v *Invoker) InvokeForHost(k *Kernel, inputs, outputs []*tensor.Tensor, borrowed uint64) error {
	v.frame.IsForHost = true
	err := v.Invoke(k, inputs, outputs, borrowed)
	v.frame.IsForHost = false
	return err
}

// Start is [Invoker.Invoke] for a kernel of either kind, with no input borrowed. It calls done once, perhaps
// before it returns or on another goroutine; until then inputs and outputs are the kernel's. The invoker is
// free again at once.
func (v *Invoker) Start(k *Kernel, inputs, outputs []*tensor.Tensor, done func(error)) {
	if k.spec.ComputeAsync == nil {
		done(v.Invoke(k, inputs, outputs, 0))
		return
	}
	f := &v.frame.sibling(nil).frame
	f.Call = v.frame.Call
	var isDone atomic.Bool
	complete := func(err error) {
		if !isDone.Swap(true) {
			done(f.finish(err))
		}
	}
	if err := f.begin(k, inputs, outputs); err != nil {
		complete(err)
		return
	}
	defer func() {
		if value := recover(); value != nil {
			complete(hostctx.Recovered(value))
		}
	}()
	k.spec.ComputeAsync(f, complete)
}
