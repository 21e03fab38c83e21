package fallback

import (
	"context"

	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/tensor"
)

// Invoker runs kernels, one at a time, and recycles what they need so that a warm run allocates nothing.
//
// Deprecated: it is the executor's plumbing. Use [Environment.Run] to run a kernel, [OpKernelContext.Call] to
// run one inside another, and package kerneltest to test one.
type Invoker struct{ invoker *invoke.Invoker }

// NewInvoker returns an invoker for the environment's kernels. Intermediate tensors come from scratch, or from
// the host's allocator if that is nil.
//
// Deprecated: see [Invoker].
func (e *Environment) NewInvoker(scratch tensor.Allocator) *Invoker {
	return &Invoker{invoker: e.newInvoker(scratch)}
}

// SetContext sets the context that kernels see from now on.
func (v *Invoker) SetContext(ctx context.Context) { v.invoker.SetContext(ctx) }

// Pool returns the pool of the invoker's tensors. Releasing through it recycles their headers.
func (v *Invoker) Pool() *tensor.Pool { return v.invoker.Pool() }

// TakeFlops returns the operations that kernels have counted since it was last called.
func (v *Invoker) TakeFlops() int64 { return v.invoker.TakeFlops() }

// Invoke runs a synchronous kernel. It consumes one reference to each input, even if it fails, and clears
// inputs. outputs must hold only nils; on success each is a tensor with one reference for the caller.
func (v *Invoker) Invoke(k *Kernel, inputs, outputs []*tensor.Tensor) error {
	return v.InvokeBorrowing(k, inputs, outputs, 0)
}

// InvokeBorrowing is [Invoker.Invoke], except that each input whose bit is set in borrowed stays the
// caller's and is only read.
func (v *Invoker) InvokeBorrowing(k *Kernel, inputs, outputs []*tensor.Tensor, borrowed uint64) error {
	return v.invoker.Invoke((*invoke.Kernel)(k), inputs, outputs, borrowed)
}

// InvokeForHost is [Invoker.InvokeBorrowing] with the outputs allocated outside the scratch memory.
func (v *Invoker) InvokeForHost(k *Kernel, inputs, outputs []*tensor.Tensor, borrowed uint64) error {
	return v.invoker.InvokeForHost((*invoke.Kernel)(k), inputs, outputs, borrowed)
}

// Start is [Invoker.Invoke] for a kernel of either kind. It calls done once, perhaps before it returns or
// on another goroutine; until then inputs and outputs are the kernel's. The invoker is free again at once.
func (v *Invoker) Start(k *Kernel, inputs, outputs []*tensor.Tensor, done func(error)) {
	v.invoker.Start((*invoke.Kernel)(k), inputs, outputs, done)
}

// ResetHolding releases what [OpKernelContext.HoldForVariant] has kept, and lets it keep that many bytes
// from now on.
func (v *Invoker) ResetHolding(bytes int) { v.invoker.ResetHolding(bytes) }
