package fallback

import (
	"cmp"
	"context"
	"slices"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// ForeignRuntime is a second runtime, which executes the ops that have no Go kernel. It must be safe for
// concurrent use, and comparable, as a pointer is.
type ForeignRuntime interface {
	// Signatures lists the ops that the runtime offers.
	Signatures() []*opmeta.Meta
	// NewOp prepares an op for one node. attrs includes the defaults.
	NewOp(op string, attrs opmeta.Attrs) (ForeignOp, error)
	// Import returns a handle to the elements of t, without a copy if it can. It takes over one reference
	// to t, even if it fails, and releases it when the runtime is done with the memory, which it only reads.
	Import(t *tensor.Tensor) (ForeignHandle, error)
}

// ForeignOp executes one op, and may block. The inputs stay the caller's, and the outputs become the caller's.
type ForeignOp func(ctx context.Context, inputs []ForeignHandle) ([]ForeignHandle, error)

// ForeignHandle is a tensor that a [ForeignRuntime] owns.
type ForeignHandle interface {
	DType() tensor.DType
	Shape() (tensor.Shape, error)
	// Export returns the elements as a dense tensor with one reference, without a copy if it can. The
	// tensor may outlive the handle. If it shares memory, its buffer must be [tensor.Buffer.ReadOnly].
	Export() (*tensor.Tensor, error)
	// Release frees the handle. It is called once, from any goroutine.
	Release()
}

// WithForeignRuntime returns registries in which runtime executes each node that has no Go kernel for its
// op or its dtypes, as an asynchronous kernel on the blocking queue. They see what ops and kernels hold at
// this moment; nil stands for the default. An op with a signature but no kernel at all is left out, since
// that is what the ops that the executor interprets look like.
func WithForeignRuntime(runtime ForeignRuntime, ops *opmeta.Registry, kernels *Registry) (*opmeta.Registry, *Registry) {
	ops = cmp.Or(ops, opmeta.Default())
	kernels = cmp.Or(kernels, defaultRegistry)
	allOps := opmeta.NewRegistry(ops)
	allKernels := NewRegistry(nil)
	for _, op := range kernels.Ops() {
		allKernels.entries[op] = kernels.registrations(op)
	}
	lastResort := &registration{isForeign: true, asyncFactory: func(c *OpKernelConstruction) (AsyncOpKernel, error) {
		return newForeignKernel(runtime, c)
	}}
	for _, meta := range runtime.Signatures() {
		goKernels := allKernels.entries[meta.Name]
		if _, isKnown := allOps.Lookup(meta.Name); isKnown && goKernels == nil {
			continue
		} else if !isKnown {
			_ = allOps.Add(meta) // It cannot fail: the name is free.
		}
		allKernels.entries[meta.Name] = append(slices.Clip(goKernels), lastResort)
	}
	// The child lets a host add kernels, which would overlap the last resort in the same registry.
	return allOps, NewRegistry(allKernels)
}

// IsForeign reports whether a node would run on a [ForeignRuntime].
func (r *Registry) IsForeign(op string, attrs opmeta.Attrs) bool {
	entry, err := r.find(op, attrs)
	return err == nil && entry.isForeign
}

// foreignKernel runs one node on a second runtime. Each output is a stand-in: a handle tensor that holds a
// [RuntimeFallbackTensor], which stays as it is until something other than a foreign kernel reads it.
type foreignKernel struct {
	runtime ForeignRuntime
	op      ForeignOp
}

func newForeignKernel(runtime ForeignRuntime, c *OpKernelConstruction) (AsyncOpKernel, error) {
	meta, _ := cmp.Or(c.env.Ops, opmeta.Default()).Lookup(c.Op())
	if slices.ContainsFunc(slices.Concat(meta.Inputs, meta.Outputs), func(arg opmeta.Arg) bool { return arg.IsRef }) {
		return nil, cannotCross(tensor.Resource)
	}
	for _, dtype := range slices.Concat(c.inputTypes, c.outputTypes) {
		if err := checkForeignDType(dtype); err != nil {
			return nil, err
		}
	}
	op, err := runtime.NewOp(c.Op(), c.Attrs())
	return &foreignKernel{runtime, op}, err
}

// convertInput is [Dense], except that it passes on a stand-in that the kernel's own runtime made.
func (k *foreignKernel) convertInput(t *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	if held, err := HandleValue[*RuntimeFallbackTensor](t); err == nil && held.runtime == k.runtime && held.dtype == dtype {
		return t.Retain(), nil
	}
	return Dense(t, dtype)
}

func (k *foreignKernel) ComputeAsync(ctx *OpKernelContext, done func(error)) {
	ctx.RunBlocking(done, func() error { return k.compute(ctx) })
}

func (k *foreignKernel) compute(ctx *OpKernelContext) error {
	inputs := make([]ForeignHandle, ctx.NumInputs())
	for i, input := range ctx.Inputs() {
		if input.DType() == tensor.Resource { // The kernel takes no real resource.
			inputs[i] = tensor.Flat[any](input)[0].(*RuntimeFallbackTensor).handle
			continue
		}
		shared, err := ShareWithRuntime(k.runtime, input)
		if err != nil {
			return status.Annotate(err, "input %d", i)
		}
		defer shared.Release()
		inputs[i] = shared.handle
	}
	outputs, err := k.op(ctx.Context(), inputs)
	if err == nil && len(outputs) != ctx.NumOutputs() {
		err = status.Errorf(status.Internal, "the foreign runtime gave %d outputs, not %d", len(outputs), ctx.NumOutputs())
	}
	for i, handle := range outputs {
		if err != nil {
			handle.Release()
		} else {
			err = k.setOutput(ctx, i, handle)
		}
	}
	return err
}

func (k *foreignKernel) setOutput(ctx *OpKernelContext, i int, handle ForeignHandle) error {
	result, err := NewRuntimeFallbackTensor(k.runtime, handle)
	if err != nil {
		return status.Annotate(err, "output %d", i)
	}
	ctx.setOwnedOutput(i, tensor.WrapHandle(tensor.Resource, result, standInOwner{result}))
	if limit := ctx.Limits().TensorBytes; result.shape.Len() > limit/result.dtype.Size() {
		return status.Errorf(status.ResourceExhausted, "output %d, a %s tensor of shape %s, exceeds the limit of %d bytes per tensor",
			i, result.dtype, result.shape, limit)
	}
	return nil
}

// standInOwner frees a foreign result as soon as its last reader has run. The garbage collector would be
// too late, because it does not see the other runtime's memory.
type standInOwner struct{ result *RuntimeFallbackTensor }

func (o standInOwner) Free(tensor.Buffer) { o.result.Release() }
