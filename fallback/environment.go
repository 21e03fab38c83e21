package fallback

import (
	"cmp"
	"io/fs"
	"math"
	"slices"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Limits bounds what kernels may ask for. Past a limit they fail with ResourceExhausted. The zero value of
// each field picks its default.
type Limits struct {
	// TensorBytes bounds one tensor. Default: 2 GiB.
	TensorBytes int
	// CallBytes bounds the intermediate tensors that one call holds at once. Default: 8 GiB.
	CallBytes int
	// ImagePixels bounds a decoded image, all its frames together. Default: 2²⁷.
	ImagePixels int
}

// WithDefaults returns the limits with every zero replaced by its default.
func (l Limits) WithDefaults() Limits {
	return Limits{
		TensorBytes: cmp.Or(l.TensorBytes, min(2<<30, math.MaxInt/2)),
		CallBytes:   cmp.Or(l.CallBytes, min(8<<30, math.MaxInt/2)),
		ImagePixels: cmp.Or(l.ImagePixels, 1<<27),
	}
}

// Environment is what the kernels of one model or runtime share. Set its fields before the first use, and
// do not copy it afterwards. It is then safe for concurrent use.
type Environment struct {
	// Host is required.
	Host *hostctx.Host
	// Ops and Kernels are the default registries if nil.
	Ops     *opmeta.Registry
	Kernels *Registry
	// Open opens a file that the model names. If it is nil, the model may read none.
	Open   func(name string) (fs.File, error)
	Limits Limits
	// ExactMath asks kernels and passes to give up algorithms in which an output's error depends on values that
	// the output does not, or that merge steps of the graph.
	ExactMath bool
	// Resources holds the variables and tables.
	Resources Resources

	prepared preparedCache
}

// Clear lets go of the resources, and of all that kernels have prepared. No kernel that was made in the
// environment may run afterwards.
func (e *Environment) Clear() {
	e.Resources.forgetAll()
	e.prepared.entries().Clear()
}

// Node describes the node for which a kernel is wanted.
type Node struct {
	Name, Op string
	// Attrs need not hold defaults.
	Attrs opmeta.Attrs
	// Constants holds, by position, the inputs that are the same in every call, and nil for the others.
	// It may be short.
	Constants []*tensor.Tensor
}

// Kernel is a constructed kernel. It is immutable.
type Kernel invoke.Kernel

func (k *Kernel) spec() *invoke.KernelSpec { return (*invoke.Kernel)(k).Spec() }

// NewKernel finds the kernel for a node, and constructs it. Errors name the node.
func (e *Environment) NewKernel(node Node) (kernel *Kernel, err error) {
	defer func() {
		if value := recover(); value != nil {
			kernel, err = nil, hostctx.Recovered(value)
		}
		err = status.WithNode(err, node.Name, node.Op)
	}()
	meta, ok := cmp.Or(e.Ops, opmeta.Default()).Lookup(node.Op)
	if !ok {
		return nil, status.Errorf(status.NotFound, "op %q is not registered; import its family or register it", node.Op)
	}
	node.Attrs = meta.FillDefaults(node.Attrs)
	if err := meta.Validate(node.Attrs); err != nil {
		return nil, err
	}
	entry, err := cmp.Or(e.Kernels, defaultRegistry).find(node.Op, node.Attrs)
	if err != nil {
		return nil, err
	}
	c, err := newConstruction(e, meta, node)
	if err != nil {
		return nil, err
	}
	spec := invoke.KernelSpec{
		Name: node.Name, Op: node.Op, Dropped: c.dropped,
		InputTypes:     runTimeTypes(meta, meta.Inputs, node.Attrs, c.inputTypes),
		OutputTypes:    runTimeTypes(meta, meta.Outputs, node.Attrs, c.outputTypes),
		SharesVariants: !entry.knowsVariants && slices.Contains(c.outputTypes, tensor.Variant),
		IsStandIn:      isStandIn,
	}
	if err := entry.construct(c, &spec); err != nil {
		return nil, err
	}
	return (*Kernel)(invoke.NewKernel(spec)), nil
}

// construct runs the factory, and completes spec with its kernel.
func (r *registration) construct(c *OpKernelConstruction, spec *invoke.KernelSpec) error {
	inputTypes := spec.InputTypes
	spec.ConvertInput = func(i int, t *tensor.Tensor) (*tensor.Tensor, error) { return Dense(t, inputTypes[i]) }
	if r.factory != nil {
		kernel, err := r.factory(c)
		spec.Compute = func(f *invoke.Frame) error { return kernel.Compute(contextOf(f)) }
		return checkConstructed(kernel, err)
	}
	kernel, err := r.asyncFactory(c)
	spec.ComputeAsync = func(f *invoke.Frame, done func(error)) { kernel.ComputeAsync(contextOf(f), done) }
	if foreign, ok := kernel.(*foreignKernel); ok {
		spec.ConvertInput = func(i int, t *tensor.Tensor) (*tensor.Tensor, error) { return foreign.convertInput(t, inputTypes[i]) }
	}
	return checkConstructed(kernel, err)
}

func checkConstructed(kernel any, err error) error {
	if kernel == nil && err == nil {
		return status.Errorf(status.Internal, "the factory returned neither a kernel nor an error")
	}
	return err
}

func (e *Environment) newInvoker(scratch tensor.Allocator) *invoke.Invoker {
	return invoke.New(e.Host, e, e.Limits.WithDefaults().TensorBytes, scratch)
}

func runTimeTypes(meta *opmeta.Meta, args []opmeta.Arg, attrs opmeta.Attrs, declared []tensor.DType) []tensor.DType {
	types := slices.Clone(declared)
	rest := types
	for _, arg := range args {
		n, _ := meta.ArgLen(arg, attrs) // cannot fail: declared was resolved from the same attributes
		if arg.IsRef {
			for i := range n {
				rest[i] = tensor.Resource
			}
		}
		rest = rest[n:]
	}
	return types
}

// Name returns the name of the kernel's node.
func (k *Kernel) Name() string { return k.spec().Name }

// Op returns the kernel's op.
func (k *Kernel) Op() string { return k.spec().Op }

// NumInputs returns how many tensors the kernel takes.
func (k *Kernel) NumInputs() int { return len(k.spec().InputTypes) }

// NumOutputs returns how many tensors the kernel gives.
func (k *Kernel) NumOutputs() int { return len(k.spec().OutputTypes) }

// IsAsync reports whether the kernel finishes after it has returned.
func (k *Kernel) IsAsync() bool { return k.spec().ComputeAsync != nil }

// NeedsInput reports false for a constant input that the kernel has dropped. It may be passed as nil.
func (k *Kernel) NeedsInput(i int) bool { return !k.spec().Dropped[i] }
