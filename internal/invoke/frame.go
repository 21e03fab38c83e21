// Package invoke is the plumbing between an executor and a kernel: it hands a kernel its inputs, checks its
// outputs, and recycles what both need. Package fallback puts the kernel developer's view on top of it.
package invoke

import (
	"context"
	"slices"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Kernel is a constructed kernel. It is immutable.
type Kernel struct{ spec KernelSpec }

// KernelSpec is what an [Invoker] needs to know of a kernel.
type KernelSpec struct {
	Name, Op string
	// One of Compute and ComputeAsync is set.
	Compute      func(f *Frame) error
	ComputeAsync func(f *Frame, done func(error))
	// InputTypes and OutputTypes are the dtypes at run time, where a reference is a resource.
	InputTypes, OutputTypes []tensor.DType
	// Dropped marks the constant inputs that the kernel does not read.
	Dropped []bool
	// SharesVariants is set if the kernel may let two variant tensors hold one value.
	SharesVariants bool
	// ConvertInput returns a new reference to what the kernel takes for t, which has another dtype than input i.
	ConvertInput func(i int, t *tensor.Tensor) (*tensor.Tensor, error)
	// IsStandIn reports whether an output of another dtype stands for a tensor that its reader will fetch.
	IsStandIn func(t *tensor.Tensor) bool

	hasPayloads bool
}

// NewKernel wraps a spec. The fields are hidden because fallback.Kernel has this type's layout.
func NewKernel(spec KernelSpec) *Kernel {
	spec.hasPayloads = spec.isMetered()
	return &Kernel{spec}
}

// Spec returns the kernel's description, which must not be changed.
func (k *Kernel) Spec() *KernelSpec { return &k.spec }

// Frame is the state of the kernel that an [Invoker] is running.
type Frame struct {
	Host *hostctx.Host
	// Environment is the *fallback.Environment in which the kernel was made.
	Environment any
	Call        context.Context
	// Scratch gives the memory of intermediate tensors.
	Scratch tensor.Allocator
	// Meter is nil outside a call.
	Meter *Meter
	Pool  tensor.Pool
	Loop  hostctx.Loop
	// Locals holds one reusable value of each type that a kernel has asked for.
	Locals map[any]any
	// IsForHost is set while the outputs will leave the call.
	IsForHost bool
	Held      Holdings
	nested    nestedCalls

	// Kernel is nil between runs.
	Kernel          *KernelSpec
	Inputs, Outputs []*tensor.Tensor
	// Temps are released when the kernel has finished.
	Temps []*tensor.Tensor
	// Unowned has a bit for each input that is not the frame's to release: it is borrowed, or has become an output.
	Unowned uint64
	Flops   int64
}

func (f *Frame) begin(k *Kernel, inputs, outputs []*tensor.Tensor) error {
	spec := &k.spec
	f.Kernel = spec
	f.Inputs = inputs
	f.Outputs = outputs
	if len(inputs) != len(spec.InputTypes) || len(outputs) != len(spec.OutputTypes) {
		return status.Errorf(status.InvalidArgument, "the op takes %d inputs and gives %d outputs, not %d and %d",
			len(spec.InputTypes), len(spec.OutputTypes), len(inputs), len(outputs))
	}
	for i, dtype := range spec.InputTypes {
		if t := inputs[i]; t == nil || t.DType() != dtype {
			if err := f.convertInput(i); err != nil {
				return status.Annotate(err, "input %d", i)
			}
		}
	}
	return nil
}

func (f *Frame) convertInput(i int) error {
	t := f.Inputs[i]
	switch {
	case f.Kernel.Dropped[i]:
		return nil
	case t == nil:
		return status.Errorf(status.InvalidArgument, "the tensor is nil")
	}
	converted, err := f.Kernel.ConvertInput(i, t)
	if err != nil {
		return err
	}
	if bit := uint64(1) << i; f.Unowned&bit != 0 {
		f.Unowned &^= bit
	} else {
		f.Pool.Release(t)
	}
	f.Inputs[i] = converted
	return nil
}

// finish checks the outputs and lets go of everything else.
func (f *Frame) finish(err error) error {
	k := f.Kernel
	for i := 0; err == nil && i < len(f.Outputs); i++ {
		if t := f.Outputs[i]; t == nil || t.DType() != k.OutputTypes[i] {
			err = f.checkOutput(i)
		}
	}
	if err == nil && k.hasPayloads {
		err = f.meterPayloads()
	}
	if err != nil {
		err = status.WithNode(err, k.Name, k.Op)
		f.releaseAll(f.Outputs)
	} else if k.SharesVariants {
		f.markVariantsShared()
	}
	for i, t := range f.Inputs {
		f.Inputs[i] = nil
		if f.Unowned>>uint(i)&1 == 0 {
			f.Pool.Release(t)
		}
	}
	if len(f.Temps) > 0 {
		f.releaseAll(f.Temps)
		f.Temps = f.Temps[:0]
	}
	f.Kernel = nil
	return err
}

func (f *Frame) checkOutput(i int) error {
	t := f.Outputs[i]
	switch {
	case t == nil:
		return status.Errorf(status.Internal, "the kernel did not set output %d", i)
	case !f.Kernel.IsStandIn(t):
		return status.Errorf(status.Internal, "the kernel set output %d to a %s tensor, not %s", i, t.DType(), f.Kernel.OutputTypes[i])
	}
	return nil
}

func (f *Frame) releaseAll(tensors []*tensor.Tensor) {
	for i, t := range tensors {
		f.Pool.Release(t)
		tensors[i] = nil
	}
}

// markVariantsShared follows a kernel that may have copied a list's pointer into a second tensor. A
// reference that is never released keeps both tensors from being exclusive, and so the list from changing.
func (f *Frame) markVariantsShared() {
	for _, output := range f.Outputs {
		if output.DType() != tensor.Variant || slices.Contains(f.Inputs, output) {
			continue
		}
		output.Retain()
		for _, input := range f.Inputs {
			if input != nil && input.DType() == tensor.Variant {
				input.Retain()
			}
		}
	}
}
