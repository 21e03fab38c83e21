package fallback

import (
	"context"
	"io/fs"
	"unsafe"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// OpKernelContext gives a kernel its inputs, and takes its outputs. It serves the goroutine that runs
// Compute: the body of a parallel loop must not use it.
type OpKernelContext struct{ frame invoke.Frame }

// contextOf returns the context whose only field is f.
func contextOf(f *invoke.Frame) *OpKernelContext { return (*OpKernelContext)(unsafe.Pointer(f)) }

func (ctx *OpKernelContext) environment() *Environment { return ctx.frame.Environment.(*Environment) }

// Context returns the context of the call. A long serial loop checks its Err now and then.
func (ctx *OpKernelContext) Context() context.Context { return ctx.frame.Call }

// Host returns the host context.
func (ctx *OpKernelContext) Host() *hostctx.Host { return ctx.frame.Host }

// Limits returns the limits in force. The context applies those on tensors itself.
func (ctx *OpKernelContext) Limits() Limits { return ctx.environment().Limits.WithDefaults() }

// Open opens a file that the model names, if the host allows it.
func (ctx *OpKernelContext) Open(name string) (fs.File, error) {
	if ctx.environment().Open == nil {
		return nil, status.Errorf(status.PermissionDenied, "the model may not read the file %q", name)
	}
	return ctx.environment().Open(name)
}

// NumInputs returns how many inputs there are.
func (ctx *OpKernelContext) NumInputs() int { return len(ctx.frame.Inputs) }

// Input returns input i, whose dtype has been checked against the op's signature. Lists are flattened.
// An input declared as Ref(T) is a handle to a [Variable].
func (ctx *OpKernelContext) Input(i int) *tensor.Tensor { return ctx.frame.Inputs[i] }

// Inputs returns all the inputs. Do not change the slice.
func (ctx *OpKernelContext) Inputs() []*tensor.Tensor { return ctx.frame.Inputs }

// ValidateInputsAreSameShape fails with InvalidArgument if two inputs differ in shape.
func (ctx *OpKernelContext) ValidateInputsAreSameShape() error {
	for i, input := range ctx.frame.Inputs {
		if first := ctx.frame.Inputs[0].Shape(); !input.Shape().Equal(first) {
			return status.Errorf(status.InvalidArgument, "inputs must have the same shape, but input 0 is %s and input %d is %s", first, i, input.Shape())
		}
	}
	return nil
}

// NumOutputs returns how many outputs there are.
func (ctx *OpKernelContext) NumOutputs() int { return len(ctx.frame.Outputs) }

// ExpectedOutputDType returns the dtype that output i must have.
func (ctx *OpKernelContext) ExpectedOutputDType(i int) tensor.DType {
	return ctx.frame.Kernel.OutputTypes[i]
}

// SetOutput makes t output i. It may be an input, a temporary, a view, or a tensor that the kernel holds.
func (ctx *OpKernelContext) SetOutput(i int, t *tensor.Tensor) { ctx.setOwnedOutput(i, t.Retain()) }

func (ctx *OpKernelContext) setOwnedOutput(i int, t *tensor.Tensor) {
	if replaced := ctx.frame.Outputs[i]; replaced != nil {
		ctx.frame.Temps = append(ctx.frame.Temps, replaced)
	}
	ctx.frame.Outputs[i] = t
}

// AllocateOutput makes output i and returns it. Numbers start unspecified, and strings empty. It refuses
// negative sizes and those past the limits, and does not keep shape, which can be on the stack.
func (ctx *OpKernelContext) AllocateOutput(i int, shape tensor.Shape) (*tensor.Tensor, error) {
	allocator := ctx.frame.Scratch
	if ctx.frame.IsForHost {
		allocator = ctx.frame.Host.Allocator()
	}
	t, err := ctx.frame.Pool.New(allocator, ctx.frame.Kernel.OutputTypes[i], shape)
	if err == nil {
		ctx.setOwnedOutput(i, t)
	}
	return t, err
}

// OwnsInput reports whether nobody else can see input i, so that the kernel may change it.
func (ctx *OpKernelContext) OwnsInput(i int) bool {
	return i < 64 && ctx.frame.Unowned>>i&1 == 0 && ctx.frame.Inputs[i].IsExclusive()
}

// ForwardInputToOutput makes the memory of an input that of an output, with the given shape, and returns
// the output. It returns nil if anyone else holds the input, or if the dtype or the size differ.
func (ctx *OpKernelContext) ForwardInputToOutput(input, output int, shape tensor.Shape) *tensor.Tensor {
	t := ctx.frame.Inputs[input]
	if !ctx.OwnsInput(input) || t.DType() != ctx.frame.Kernel.OutputTypes[output] {
		return nil
	}
	if t.Shape().Equal(shape) {
		ctx.frame.Unowned |= 1 << input
	} else {
		n, err := shape.CheckedLen()
		if err != nil || n != t.Len() {
			return nil
		}
		if t, err = ctx.frame.Pool.View(t, 0, t.DType(), shape); err != nil {
			return nil
		}
	}
	ctx.setOwnedOutput(output, t)
	return t
}

// ForwardOrAllocateOutput makes an output from the first of the candidate inputs that can be forwarded, or
// else allocates it.
func (ctx *OpKernelContext) ForwardOrAllocateOutput(output int, shape tensor.Shape, candidates ...int) (*tensor.Tensor, error) {
	for _, input := range candidates {
		if t := ctx.ForwardInputToOutput(input, output, shape); t != nil {
			return t, nil
		}
	}
	return ctx.AllocateOutput(output, shape)
}

// SetOutputView makes output i a view, with the given shape and the output's dtype, of source's memory
// from its element offset on. Nothing is copied, so the kernel must not write to it.
func (ctx *OpKernelContext) SetOutputView(i int, source *tensor.Tensor, offset int, shape tensor.Shape) error {
	t, err := ctx.frame.Pool.View(source, offset, ctx.frame.Kernel.OutputTypes[i], shape)
	if err == nil {
		ctx.setOwnedOutput(i, t)
	}
	return err
}

// AllocateTemp returns a tensor that lasts until Compute returns, unless it is made an output.
func (ctx *OpKernelContext) AllocateTemp(dtype tensor.DType, shape tensor.Shape) (*tensor.Tensor, error) {
	return ctx.Adopt(ctx.frame.Pool.New(ctx.frame.Scratch, dtype, shape))
}

// View returns a temporary that shares source's memory from its element offset on.
func (ctx *OpKernelContext) View(source *tensor.Tensor, offset int, shape tensor.Shape) (*tensor.Tensor, error) {
	return ctx.Adopt(ctx.frame.Pool.View(source, offset, source.DType(), shape))
}

// Adopt takes over a reference to t, unless err is set, and releases it when Compute returns. It returns
// its arguments.
func (ctx *OpKernelContext) Adopt(t *tensor.Tensor, err error) (*tensor.Tensor, error) {
	if err == nil {
		ctx.frame.Temps = append(ctx.frame.Temps, t)
	}
	return t, err
}

// Keep returns a tensor equal to t that may be stored beyond the call, copying only if it must. The
// reference is the kernel's; releasing it is an optional saving.
func (ctx *OpKernelContext) Keep(t *tensor.Tensor) (*tensor.Tensor, error) {
	if !t.IsBorrowed() {
		return t.Retain(), nil
	}
	kept, err := ctx.frame.Pool.New(ctx.frame.Host.Allocator(), t.DType(), t.Shape())
	if err == nil {
		tensor.Copy(kept, 0, t, 0, t.Len())
	}
	return kept, err
}

// CountFlops adds to the floating-point operations that profiles credit to the node.
func (ctx *OpKernelContext) CountFlops(n int64) { ctx.frame.Flops += n }

// Warn logs a failure as a warning, with its node and place in the source, and returns it.
func (ctx *OpKernelContext) Warn(err error) error {
	if failure := status.From(err); failure != nil {
		ctx.frame.Host.Logger().WarnContext(ctx.frame.Call, "kernel failed",
			"node", ctx.frame.Kernel.Name, "op", ctx.frame.Kernel.Op, "error", failure, "file", failure.File, "line", failure.Line)
	}
	return err
}
