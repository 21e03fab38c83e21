package fallback

import (
	"context"
	"slices"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Invoker runs kernels, one at a time, and recycles what they need so that a warm run allocates nothing.
// An executor keeps one per goroutine of a call.
type Invoker struct{ ctx OpKernelContext }

// NewInvoker returns an invoker for the environment's kernels. Intermediate tensors come from scratch,
// usually a [hostctx.Arena], or from the host's allocator if that is nil.
func (e *Environment) NewInvoker(scratch tensor.Allocator) *Invoker {
	if scratch == nil {
		scratch = e.Host.Allocator()
	}
	v := &Invoker{OpKernelContext{env: e, call: context.Background(), scratch: scratch, locals: map[any]any{}}}
	v.ctx.pool.MaxBytes = e.Limits.WithDefaults().TensorBytes
	return v
}

// SetContext sets the context that kernels see from now on.
func (v *Invoker) SetContext(ctx context.Context) { v.ctx.call = ctx }

// Pool returns the pool of the invoker's tensors. Releasing through it recycles their headers.
func (v *Invoker) Pool() *tensor.Pool { return &v.ctx.pool }

// TakeFlops returns the operations that kernels have counted since it was last called.
func (v *Invoker) TakeFlops() int64 {
	flops := v.ctx.flops
	v.ctx.flops = 0
	return flops
}

// Invoke runs a synchronous kernel. It consumes one reference to each input, even if it fails, and clears
// inputs. outputs must hold only nils; on success each is a tensor with one reference for the caller.
// Errors name the node.
func (v *Invoker) Invoke(k *Kernel, inputs, outputs []*tensor.Tensor) error {
	return v.InvokeBorrowing(k, inputs, outputs, 0)
}

// InvokeBorrowing is [Invoker.Invoke], except that each input whose bit is set in borrowed stays the
// caller's and is only read. That saves counting a reference.
func (v *Invoker) InvokeBorrowing(k *Kernel, inputs, outputs []*tensor.Tensor, borrowed uint64) (err error) {
	ctx := &v.ctx
	defer func() {
		if ctx.kernel != nil {
			err = ctx.finish(hostctx.Recovered(recover()))
		}
	}()
	ctx.forwarded = borrowed
	if err = ctx.begin(k, inputs, outputs); err == nil {
		err = k.sync.Compute(ctx)
	}
	return ctx.finish(err)
}

// InvokeForHost is [Invoker.InvokeBorrowing] for a node whose outputs leave the call. It allocates them
// outside the scratch memory, which saves copying them.
func (v *Invoker) InvokeForHost(k *Kernel, inputs, outputs []*tensor.Tensor, borrowed uint64) error {
	v.ctx.isForHost = true
	err := v.InvokeBorrowing(k, inputs, outputs, borrowed)
	v.ctx.isForHost = false
	return err
}

func (ctx *OpKernelContext) begin(k *Kernel, inputs, outputs []*tensor.Tensor) error {
	ctx.kernel, ctx.inputs, ctx.outputs = k, inputs, outputs
	if len(inputs) != len(k.inputTypes) || len(outputs) != len(k.outputTypes) {
		return status.Errorf(status.InvalidArgument, "the op takes %d inputs and gives %d outputs, not %d and %d",
			len(k.inputTypes), len(k.outputTypes), len(inputs), len(outputs))
	}
	for i, dtype := range k.inputTypes {
		if t := inputs[i]; t == nil || t.DType() != dtype {
			if err := ctx.convertInput(i); err != nil {
				return status.Annotate(err, "input %d", i)
			}
		}
	}
	return nil
}

func (ctx *OpKernelContext) convertInput(i int) error {
	t := ctx.inputs[i]
	switch {
	case ctx.kernel.dropped[i]:
		return nil
	case t == nil:
		return status.Errorf(status.InvalidArgument, "the tensor is nil")
	case ctx.kernel.takesAsItIs(i, t):
		return nil
	}
	dense, err := Dense(t, ctx.kernel.inputTypes[i])
	if err != nil {
		return err
	}
	if bit := uint64(1) << i; ctx.forwarded&bit != 0 {
		ctx.forwarded &^= bit
	} else {
		ctx.pool.Release(t)
	}
	ctx.inputs[i] = dense
	return nil
}

// finish checks the outputs and lets go of everything else.
func (ctx *OpKernelContext) finish(err error) error {
	k := ctx.kernel
	if err == nil {
		for i, t := range ctx.outputs {
			if t == nil || t.DType() != k.outputTypes[i] {
				if err = ctx.checkOutput(i); err != nil {
					break
				}
			}
		}
	}
	if err != nil {
		err = status.WithNode(err, k.name, k.op)
		ctx.releaseAll(ctx.outputs)
	} else if k.sharesVariants {
		ctx.markVariantsShared()
	}
	for i, t := range ctx.inputs {
		if ctx.inputs[i] = nil; ctx.forwarded>>uint(i)&1 == 0 {
			ctx.pool.Release(t)
		}
	}
	if len(ctx.temps) > 0 {
		ctx.releaseAll(ctx.temps)
		ctx.temps = ctx.temps[:0]
	}
	ctx.kernel = nil
	return err
}

func (ctx *OpKernelContext) checkOutput(i int) error {
	t := ctx.outputs[i]
	if t == nil {
		return status.Errorf(status.Internal, "the kernel did not set output %d", i)
	}
	if _, err := HandleValue[standIn](t); err != nil {
		return status.Errorf(status.Internal, "the kernel set output %d to a %s tensor, not %s", i, t.DType(), ctx.kernel.outputTypes[i])
	}
	return nil
}

func (ctx *OpKernelContext) releaseAll(tensors []*tensor.Tensor) {
	for i, t := range tensors {
		ctx.pool.Release(t)
		tensors[i] = nil
	}
}

// markVariantsShared follows a kernel that may have copied a list's pointer into a second tensor. A
// reference that is never released keeps both tensors from being exclusive, and so the list from changing.
func (ctx *OpKernelContext) markVariantsShared() {
	for _, output := range ctx.outputs {
		if output.DType() != tensor.Variant || slices.Contains(ctx.inputs, output) {
			continue
		}
		output.Retain()
		for _, input := range ctx.inputs {
			if input != nil && input.DType() == tensor.Variant {
				input.Retain()
			}
		}
	}
}
