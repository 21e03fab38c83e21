package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Inputs holds the inputs of a call by name: a signature's keys, or a GraphDef's tensor names.
type Inputs = map[string]*tensor.Tensor

// Outputs holds the outputs of a call by name.
type Outputs = map[string]*tensor.Tensor

// Model is a loaded SavedModel or GraphDef. It is safe for concurrent use.
type Model struct {
	core *core
	// served is sorted by name.
	served []*served
	cache  compileCache
	// graph is a GraphDef's, which can be cut anywhere at any time. A SavedModel has a freezer instead.
	graph   *graph.Graph
	freezer *freezer
	// version is nil unless the model came from a folder of numbered versions.
	version *versionFolder
}

// served is one of a model's signatures.
type served struct {
	Signature
	// cut is a SavedModel's signature, or its twin. callable compiles it, once, and binds all its inputs
	// and outputs.
	cut      *cut
	callable func() (*Callable, error)
}

// Signatures lists the ways to call the model, sorted by name.
func (m *Model) Signatures() []Signature {
	signatures := make([]Signature, len(m.served))
	for i, s := range m.served {
		signatures[i] = s.clone()
	}
	return signatures
}

// Signature describes one signature. Here and in the other methods, the empty name means the default: the
// only signature, or else "serving_default".
func (m *Model) Signature(name string) (Signature, error) {
	s, err := m.find(name)
	if err != nil {
		return Signature{}, err
	}
	return s.clone(), nil
}

func (m *Model) find(name string) (*served, error) {
	for _, s := range m.served {
		if s.Name == name || name == "" && (len(m.served) == 1 || s.Name == defaultSignature) {
			return s, nil
		}
	}
	var names []string
	for _, s := range m.served {
		names = append(names, s.Name)
	}
	return nil, noSuchSignature(name, names)
}

// Run calls the default signature, and returns the named outputs, or all if none is named. For a GraphDef
// the names are those of any tensors, such as "logits" or "split:1".
func (m *Model) Run(ctx context.Context, inputs Inputs, outputs ...string) (Outputs, error) {
	return m.RunSignature(ctx, "", inputs, outputs...)
}

// RunSignature is [Model.Run] for any signature.
func (m *Model) RunSignature(ctx context.Context, signature string, inputs Inputs, outputs ...string) (_ Outputs, err error) {
	s, err := m.core.gate.enter()
	if err != nil {
		return nil, err
	}
	defer func() { m.core.gate.leave(s, err) }()
	var feeds []string
	if m.graph != nil {
		feeds = sortedNames(inputs)
	}
	if len(outputs) == 0 {
		outputs = nil
	}
	c, err := m.bind(signature, feeds, outputs)
	if err != nil {
		return nil, err
	}
	return c.callByName(ctx, s, inputs)
}

// sortedNames is never nil.
func sortedNames(inputs Inputs) []string {
	names := slices.AppendSeq(make([]string, 0, len(inputs)), maps.Keys(inputs))
	slices.Sort(names)
	return names
}

// Bind resolves names once, for calls by position, and compiles what they need. Nil inputs or outputs
// stands for all those of the [Signature], in its order, except for a GraphDef's optional inputs.
func (m *Model) Bind(signature string, inputs, outputs []string) (*Callable, error) {
	s, err := m.core.gate.enter()
	if err != nil {
		return nil, err
	}
	defer m.core.gate.vacate(s)
	return m.bind(signature, inputs, outputs)
}

func (m *Model) bind(signature string, inputs, outputs []string) (*Callable, error) {
	s, err := m.find(signature)
	if err != nil {
		return nil, err
	}
	if m.graph == nil {
		whole, err := s.callable()
		if err != nil || inputs == nil && outputs == nil {
			return whole, status.Annotate(err, "signature %q", s.Name)
		}
		return bind(whole.compiled, inputs, outputs)
	}
	feeds, fetches := s.completeNames(inputs, outputs)
	compiled, err := m.cache.get(fmt.Sprintf("%q%q", feeds, fetches), func() (*compiled, error) {
		return m.compileCut(cutGraph(m.graph, s.Signature, feeds, fetches))
	})
	if err != nil {
		return nil, err
	}
	return bindAll(compiled), nil
}

// Host returns the host context on which the model runs.
func (m *Model) Host() *hostctx.Host { return m.core.env.Host }

// Stats returns the counters as they are now.
func (m *Model) Stats() Stats {
	stats := m.core.gate.stats()
	stats.ConstantBytes = m.cache.constantBytes()
	return stats
}

// Close waits for the calls in flight, and stops the model's workers. Later calls fail with
// FailedPrecondition. It is safe to call twice.
func (m *Model) Close() error { return m.core.close() }
