package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Inputs holds the inputs of a call by name: a signature's keys, or a GraphDef's tensor names.
type Inputs = map[string]*tensor.Tensor

// Outputs holds the outputs of a call by name.
type Outputs = map[string]*tensor.Tensor

// Model is a loaded SavedModel or GraphDef. It is safe for concurrent use.
type Model struct {
	core     *core
	location frontend.Location
	// served is sorted by name.
	served []*served
	// graph is a GraphDef, which can be pruned anywhere at any time, and cache holds the results. Any other model
	// has a freezer instead. Only calls that are inside the gate may read the two.
	graph   frontend.Graph
	cache   compileCache
	freezer *freezer
	closing sync.Once
	// version is nil unless the model came from a folder of numbered versions.
	version *versionFolder
}

// served is one of a model's signatures.
type served struct {
	Signature
	// lazyProgram is nil for a GraphDef. Twins share theirs.
	*lazyProgram
}

// lazyProgram is a signature that is compiled on first use.
type lazyProgram struct {
	source *frontend.Entry
	compileOnce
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
	s, err := m.core.gate.enter(ctx)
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
	c, err := m.bind(ctx, signature, feeds, outputs)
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
	return m.BindContext(context.Background(), signature, inputs, outputs)
}

// BindContext is [Model.Bind] with a context that can interrupt the compiling. A later request starts again.
func (m *Model) BindContext(ctx context.Context, signature string, inputs, outputs []string) (*Callable, error) {
	s, err := m.core.gate.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer m.core.gate.vacate(s)
	return m.bind(ctx, signature, inputs, outputs)
}

func (m *Model) bind(ctx context.Context, signature string, inputs, outputs []string) (*Callable, error) {
	s, err := m.find(signature)
	if err != nil {
		return nil, err
	}
	if m.graph != nil {
		return m.bindGraph(ctx, inputs, outputs)
	}
	target, err := s.get(ctx, func(ctx context.Context) (*compiled, error) { return m.compileEntry(ctx, s.source) })
	switch {
	case err != nil:
		return nil, status.Annotate(err, "signature %q", s.Name)
	case inputs == nil && outputs == nil:
		return target.whole, nil
	}
	return bind(target, inputs, outputs)
}

func (m *Model) bindGraph(ctx context.Context, feeds, fetches []string) (*Callable, error) {
	key := fmt.Sprintf("%t%q%t%q", feeds == nil, feeds, fetches == nil, fetches)
	target, err := m.cache.get(ctx, key, func(ctx context.Context) (*compiled, error) {
		return m.compileEntry(ctx, m.graph.Prune(feeds, fetches))
	})
	if err != nil {
		return nil, err
	}
	return target.whole, nil
}

// Host returns the host context on which the model runs.
func (m *Model) Host() *hostctx.Host { return m.core.env.Host }

// Stats returns the counters as they are now.
func (m *Model) Stats() Stats {
	stats := m.core.gate.stats()
	stats.ConstantBytes = m.cache.constantBytes()
	isCounted := map[*lazyProgram]bool{nil: true}
	for _, s := range m.served {
		if !isCounted[s.lazyProgram] {
			isCounted[s.lazyProgram] = true
			stats.ConstantBytes += s.constantBytes()
		}
	}
	return stats
}

// Close waits for the calls in flight, stops the model's workers, and lets go of its weights and its other
// memory. Later calls fail with FailedPrecondition. It is safe to call twice.
func (m *Model) Close() (err error) {
	m.closing.Do(func() {
		err = m.core.close()
		m.graph, m.freezer = nil, nil
		for _, s := range m.served {
			if s.lazyProgram != nil {
				s.source = nil
			}
		}
	})
	return err
}
