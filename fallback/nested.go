package fallback

import (
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/tensor"
)

// NewKernel constructs another op's kernel, for a kernel that is built on it. See [OpKernelContext.Call].
func (c *OpKernelConstruction) NewKernel(node Node) (*Kernel, error) { return c.env.NewKernel(node) }

// Call runs a synchronous kernel from [OpKernelConstruction.NewKernel], which does not write to the inputs.
// The outputs are temporaries; the slice that holds them is valid until the next Call.
func (ctx *OpKernelContext) Call(k *Kernel, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	return ctx.frame.CallNested((*invoke.Kernel)(k), inputs)
}
