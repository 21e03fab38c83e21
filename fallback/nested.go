package fallback

import "github.com/kfrt/kfrt/tensor"

// NewKernel constructs another op's kernel, for a kernel that is built on it. See [OpKernelContext.Call].
func (c *OpKernelConstruction) NewKernel(node Node) (*Kernel, error) { return c.env.NewKernel(node) }

// nestedCalls is the reusable state of a context's calls of other kernels.
type nestedCalls struct {
	invoker         *Invoker
	inputs, outputs []*tensor.Tensor
}

// Call runs a synchronous kernel from [OpKernelConstruction.NewKernel], which does not write to the inputs.
// The outputs are temporaries; the slice that holds them is valid until the next Call.
func (ctx *OpKernelContext) Call(k *Kernel, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	nested := Local[nestedCalls](ctx)
	if nested.invoker == nil {
		nested.invoker = ctx.env.NewInvoker(ctx.scratch)
	}
	nested.inputs = append(nested.inputs[:0], inputs...)
	for _, input := range inputs {
		if input != nil {
			input.Retain()
		}
	}
	nested.outputs = append(nested.outputs[:0], make([]*tensor.Tensor, k.NumOutputs())...)
	inner := &nested.invoker.ctx
	inner.call = ctx.call
	// The inner kernel borrows the pool, because that is where its outputs' headers will return.
	inner.pool, ctx.pool = ctx.pool, inner.pool
	err := nested.invoker.Invoke(k, nested.inputs, nested.outputs)
	inner.pool, ctx.pool = ctx.pool, inner.pool
	inner.call = nil
	if err != nil {
		return nil, err
	}
	ctx.flops += nested.invoker.TakeFlops()
	ctx.temps = append(ctx.temps, nested.outputs...)
	return nested.outputs, nil
}
