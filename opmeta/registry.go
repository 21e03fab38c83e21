package opmeta

import (
	"maps"
	"slices"
	"sync"

	"github.com/kfrt/kfrt/status"
)

// Registry maps op names to signatures.
type Registry struct {
	parent *Registry
	mu     sync.RWMutex
	ops    map[string]registration
}

type registration struct {
	meta   *Meta
	source *Builder // nil for a Meta that was added whole
}

var defaultRegistry = NewRegistry(nil)

// Default returns the process-wide registry, which holds the built-in ops.
func Default() *Registry { return defaultRegistry }

// Register adds an op to the default registry. It is meant for init functions:
// a bad spec or a duplicate name panics.
func Register(b *Builder) {
	if err := defaultRegistry.Register(b); err != nil {
		panic(err)
	}
}

// Lookup finds an op in the default registry.
func Lookup(name string) (*Meta, bool) { return defaultRegistry.Lookup(name) }

// NewRegistry makes a private registry. It sees the ops of parent, which may be
// nil, and its own ops hide those of the same name.
func NewRegistry(parent *Registry) *Registry {
	return &Registry{parent: parent, ops: map[string]registration{}}
}

// Register builds a signature and adds it.
func (r *Registry) Register(b *Builder) error {
	m, err := b.Build()
	if err != nil {
		return err
	}
	return r.add(registration{m, b})
}

// Add adds a finished signature, such as one from [FromOpDef].
func (r *Registry) Add(m *Meta) error { return r.add(registration{meta: m}) }

func (r *Registry) add(op registration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first, taken := r.ops[op.meta.Name]; taken {
		return status.Errorf(status.AlreadyExists, "op %q%s is already registered%s", op.meta.Name, op.at(), first.at())
	}
	r.ops[op.meta.Name] = op
	return nil
}

func (op registration) at() string {
	if op.source == nil {
		return ""
	}
	return " at " + op.source.where()
}

// Lookup finds an op.
func (r *Registry) Lookup(name string) (*Meta, bool) {
	for ; r != nil; r = r.parent {
		r.mu.RLock()
		op, ok := r.ops[name]
		r.mu.RUnlock()
		if ok {
			return op.meta, true
		}
	}
	return nil, false
}

// Names lists the ops that Lookup can find, sorted.
func (r *Registry) Names() []string {
	var names []string
	for ; r != nil; r = r.parent {
		r.mu.RLock()
		names = slices.AppendSeq(names, maps.Keys(r.ops))
		r.mu.RUnlock()
	}
	slices.Sort(names)
	return slices.Compact(names)
}
