package fallback

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Registry maps ops to kernel factories. It is safe for concurrent use.
type Registry struct {
	parent  *Registry
	mu      sync.RWMutex
	entries map[string][]*registration
}

type registration struct {
	factory       Factory
	asyncFactory  AsyncFactory
	constraints   Constraints
	knowsVariants bool
	isForeign     bool
}

// Option qualifies a registration.
type Option func(*registration)

// Constraint limits a kernel to nodes whose attribute holds one of some dtypes.
type Constraint struct {
	Attr   string
	DTypes []tensor.DType
}

// Constraints is all that one kernel asks of a node.
type Constraints []Constraint

// TypeConstraint limits a kernel to nodes whose attribute is one of dtypes, or a list of them. A node that
// lacks the attribute does not match.
func TypeConstraint(attr string, dtypes ...tensor.DType) Option {
	return func(r *registration) { r.constraints = append(r.constraints, Constraint{attr, dtypes}) }
}

// KnowsVariants declares that a kernel never lets two variant tensors hold one mutable value. Without it,
// the values in a kernel's variant inputs and new outputs count as shared, and are never updated in place.
func KnowsVariants() Option { return func(r *registration) { r.knowsVariants = true } }

var defaultRegistry = NewRegistry(nil)

// Default returns the process-wide registry, which holds the kernels of the linked op families.
func Default() *Registry { return defaultRegistry }

// NewRegistry makes a private registry. It sees the kernels of parent, which may be nil, and prefers its own.
func NewRegistry(parent *Registry) *Registry {
	return &Registry{parent: parent, entries: map[string][]*registration{}}
}

// RegisterKernel adds a kernel to the default registry. It is meant for init functions: it panics where
// [Registry.Register] fails.
func RegisterKernel(op string, factory Factory, options ...Option) {
	if err := defaultRegistry.Register(op, factory, options...); err != nil {
		panic(err)
	}
}

// RegisterAsyncKernel is [RegisterKernel] for an asynchronous kernel.
func RegisterAsyncKernel(op string, factory AsyncFactory, options ...Option) {
	if err := defaultRegistry.RegisterAsync(op, factory, options...); err != nil {
		panic(err)
	}
}

// Register adds a kernel. It fails if a node could match both it and another kernel of this registry.
func (r *Registry) Register(op string, factory Factory, options ...Option) error {
	return r.add(op, &registration{factory: factory}, options)
}

// RegisterAsync is [Registry.Register] for an asynchronous kernel.
func (r *Registry) RegisterAsync(op string, factory AsyncFactory, options ...Option) error {
	return r.add(op, &registration{asyncFactory: factory}, options)
}

func (r *Registry) add(op string, entry *registration, options []Option) error {
	if entry.factory == nil && entry.asyncFactory == nil {
		return status.Errorf(status.InvalidArgument, "the kernel factory of op %q is nil", op)
	}
	for _, option := range options {
		option(entry)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, other := range r.entries[op] {
		if entry.constraints.overlap(other.constraints) {
			return status.Errorf(status.AlreadyExists, "op %q has a kernel for %s already, which overlaps %s", op, other.constraints, entry.constraints)
		}
	}
	r.entries[op] = append(r.entries[op], entry)
	return nil
}

// registrations lists an op's kernels, in order of preference.
func (r *Registry) registrations(op string) []*registration {
	if r == nil {
		return nil
	}
	r.mu.RLock()
	own := slices.Clip(r.entries[op])
	r.mu.RUnlock()
	return append(own, r.parent.registrations(op)...)
}

// Ops lists the ops that have a kernel, sorted.
func (r *Registry) Ops() []string {
	var ops []string
	for ; r != nil; r = r.parent {
		r.mu.RLock()
		ops = slices.AppendSeq(ops, maps.Keys(r.entries))
		r.mu.RUnlock()
	}
	slices.Sort(ops)
	return slices.Compact(ops)
}

// Kernels lists the constraints of each of an op's kernels. Do not change them.
func (r *Registry) Kernels(op string) []Constraints {
	var kernels []Constraints
	for _, entry := range r.registrations(op) {
		kernels = append(kernels, entry.constraints)
	}
	return kernels
}

// Check reports whether a node has a kernel. The error is NotFound, and says whether the op has no kernel
// at all or none for these types.
func (r *Registry) Check(op string, attrs opmeta.Attrs) error {
	_, err := r.find(op, attrs)
	return err
}

// IsReplaced reports whether a node would run another kernel than the one that the default registry has for it.
func (r *Registry) IsReplaced(op string, attrs opmeta.Attrs) bool {
	if r == defaultRegistry {
		return false
	}
	original, err := defaultRegistry.find(op, attrs)
	if err != nil {
		return false
	}
	own, err := r.find(op, attrs)
	return err == nil && own != original
}

func (r *Registry) find(op string, attrs opmeta.Attrs) (*registration, error) {
	entries := r.registrations(op)
	if len(entries) == 0 {
		return nil, status.Errorf(status.NotFound, "no kernel is registered for op %q; import its family or register one", op)
	}
	for _, entry := range entries {
		if entry.constraints.match(attrs) {
			return entry, nil
		}
	}
	var offered []string
	wanted := opmeta.Attrs{}
	for _, entry := range entries {
		offered = append(offered, entry.constraints.String())
		for _, c := range entry.constraints {
			if value, ok := attrs[c.Attr]; ok {
				wanted[c.Attr] = value
			}
		}
	}
	return nil, status.Errorf(status.NotFound, "op %q has no kernel for the types (%s); it has kernels for: %s", op, wanted, strings.Join(offered, "; "))
}

func (cs Constraints) match(attrs opmeta.Attrs) bool {
	for _, c := range cs {
		dtypes := make([]tensor.DType, 1)
		if attrs.Get(c.Attr, &dtypes[0]) != nil && attrs.Get(c.Attr, &dtypes) != nil {
			return false
		}
		if slices.ContainsFunc(dtypes, func(d tensor.DType) bool { return !c.allows(d) }) {
			return false
		}
	}
	return true
}

func (cs Constraints) overlap(others Constraints) bool {
	for _, c := range cs {
		for _, other := range others {
			if c.Attr == other.Attr && !slices.ContainsFunc(c.DTypes, other.allows) {
				return false
			}
		}
	}
	return true
}

func (c Constraint) allows(dtype tensor.DType) bool { return slices.Contains(c.DTypes, dtype) }

// String reads like "T in [float32 int32], Tidx in [int64]", or "any type".
func (cs Constraints) String() string {
	if len(cs) == 0 {
		return "any type"
	}
	parts := make([]string, len(cs))
	for i, c := range cs {
		parts[i] = fmt.Sprintf("%s in %v", c.Attr, c.DTypes)
	}
	return strings.Join(parts, ", ")
}
