package graph

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// Limits bounds what a file can make this package allocate. A zero field takes its default.
type Limits struct {
	// MaxNodes bounds the nodes of one graph or function. The default is 1,048,576.
	MaxNodes int
	// MaxTensorBytes bounds the value of one Const. The default is 2 GiB.
	MaxTensorBytes int64
	// MaxExpandedBytes bounds the memory that all the Const values in use take beyond their size in
	// the file, where one element can stand for many. The default is 4 GiB, or MaxTensorBytes if that is more.
	MaxExpandedBytes int64
}

// Library holds functions by name, beside the signatures of ops. What it holds never changes: each
// request for a function gives a new copy, and a function is changed by adding it again. Where a
// function and an op share a name, a node's op means the op.
type Library struct {
	ops       *opmeta.Registry
	limits    Limits
	constants *constantBudget

	mu      sync.RWMutex
	entries map[string]*entry
}

// entry is a function in one of its two forms.
type entry struct {
	def       *tfpb.FunctionDef
	function  *Function
	signature func() (*opmeta.Meta, error)
}

// NewLibrary returns a library with no functions. Nil ops means [opmeta.Default].
func NewLibrary(ops *opmeta.Registry, limits Limits) *Library {
	limits.MaxNodes = cmp.Or(limits.MaxNodes, 1<<20)
	limits.MaxTensorBytes = cmp.Or(limits.MaxTensorBytes, 2<<30)
	limits.MaxExpandedBytes = cmp.Or(limits.MaxExpandedBytes, max(4<<30, limits.MaxTensorBytes))
	return &Library{
		ops: cmp.Or(ops, opmeta.Default()), limits: limits, constants: &constantBudget{limits: limits}, entries: map[string]*entry{},
	}
}

// Ops returns the registry of op signatures.
func (l *Library) Ops() *opmeta.Registry { return l.ops }

// Limits returns the library's limits, with the defaults filled in.
func (l *Library) Limits() Limits { return l.limits }

func (l *Library) isOp(name string) bool {
	_, ok := l.ops.Lookup(name)
	return ok
}

func (l *Library) checkSize(nodes int) error {
	if nodes > l.limits.MaxNodes {
		return status.Errorf(status.ResourceExhausted, "%d nodes exceed the limit of %d", nodes, l.limits.MaxNodes)
	}
	return nil
}

// Clone returns a snapshot, which later changes to either library do not reach. It copies only the index.
func (l *Library) Clone() *Library {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return &Library{ops: l.ops, limits: l.limits, constants: l.constants, entries: maps.Clone(l.entries)}
}

// Names lists the functions, sorted.
func (l *Library) Names() []string {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Sorted(maps.Keys(l.entries))
}

// Has reports whether the library holds a function.
func (l *Library) Has(name string) bool { return l.entry(name) != nil }

func (l *Library) entry(name string) *entry {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.entries[name]
}

func (l *Library) find(name string) (*entry, error) {
	if e := l.entry(name); e != nil {
		return e, nil
	}
	return nil, status.Errorf(status.NotFound, "there is no function %q", name)
}

// Signature returns the signature of a function, or reports false if there is none or it is malformed.
func (l *Library) Signature(name string) (*opmeta.Meta, bool) {
	e := l.entry(name)
	if e == nil {
		return nil, false
	}
	meta, err := e.signature()
	return meta, err == nil
}

// AddDef adds a function, in place of any of the same name. Only the name is checked here; the body
// is imported when it is asked for.
func (l *Library) AddDef(def *tfpb.FunctionDef) error {
	return l.put(def.GetSignature(), &entry{def: def})
}

// AddLibrary adds each function of a message, as [Library.AddDef] does. Two different functions of
// one name in the message are InvalidArgument.
func (l *Library) AddLibrary(library *tfpb.FunctionDefLibrary) error {
	seen := make(map[string]*tfpb.FunctionDef, len(library.GetFunction()))
	for _, def := range library.GetFunction() {
		name := def.GetSignature().GetName()
		if first, ok := seen[name]; ok && !proto.Equal(first, def) {
			return status.Errorf(status.InvalidArgument, "function %q has two different definitions", name)
		}
		seen[name] = def
		if err := l.AddDef(def); err != nil {
			return err
		}
	}
	return nil
}

// Add adds a copy of f, in place of any function of the same name.
func (l *Library) Add(f *Function) error {
	if f.IsGeneric() || slices.ContainsFunc(f.Nodes(), (*Node).IsSymbolic) {
		// Only a message can be read again once more is known of its ops and attributes.
		def, err := f.FunctionDef()
		if err != nil {
			return err
		}
		return l.AddDef(def)
	}
	signature, err := f.signature()
	if err != nil {
		return err
	}
	stored := f.Clone()
	stored.library = nil // The entry outlives this library, in its clones.
	return l.put(signature, &entry{function: stored})
}

func (l *Library) put(signature *tfpb.OpDef, e *entry) error {
	name := signature.GetName()
	if name == "" {
		return status.Errorf(status.InvalidArgument, "a function has no name")
	}
	e.signature = sync.OnceValues(func() (*opmeta.Meta, error) { return opmeta.FromOpDef(signature) })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries[name] = e
	return nil
}

// Function returns a copy of a function as it was defined, which may be generic. An unknown name is NotFound.
func (l *Library) Function(name string) (*Function, error) {
	e, err := l.find(name)
	if err != nil {
		return nil, err
	}
	if e.def != nil {
		return ImportFunction(e.def, l)
	}
	f := e.function.Clone()
	f.library = l
	return f, nil
}

// FunctionDef returns a function as a message, which must not be modified. An unknown name is NotFound.
func (l *Library) FunctionDef(name string) (*tfpb.FunctionDef, error) {
	if e := l.entry(name); e != nil && e.def != nil {
		return e.def, nil
	}
	f, err := l.Function(name)
	if err != nil {
		return nil, err
	}
	return f.FunctionDef()
}

// adopt adds the functions of other whose names l lacks.
func (l *Library) adopt(other *Library) {
	entries := other.Clone().entries
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.Copy(entries, l.entries)
	l.entries = entries
}
