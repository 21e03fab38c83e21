package serving

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving/batching"
	"github.com/kfrt/kfrt/serving/internal/tfconfig"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxOutputSets bounds the choices of outputs that get a queue of their own. Further ones compute all the outputs.
const maxOutputSets = 8

// signature is one way to call a version.
type signature struct {
	kfrt.Signature
	metrics *signatureMetrics
	// bind makes a route to the named outputs, or to all.
	bind func(outputs []string) (*route, error)
	// whole is the route to all the outputs. It is nil if the signature cannot be compiled, and err says why.
	whole *route
	err   error

	mu sync.Mutex
	// subsets holds the other routes, by their outputs.
	subsets map[string]func() (*route, error)
}

// route is a callable behind its queue.
type route struct {
	callable *kfrt.Callable
	batcher  *batching.Batcher
	outputs  []kfrt.TensorInfo
}

// bindSignatures compiles every signature, so that no request waits for that. It fails only if all of them do.
func (m *Manager) bindSignatures(v *Version, folder string) error {
	options, err := m.batchingOptions(folder)
	if err != nil {
		return err
	}
	err = status.Errorf(status.FailedPrecondition, "the model has no signature to serve")
	for _, declared := range v.model.Signatures() {
		s := m.newSignature(v, declared, options)
		v.signatures = append(v.signatures, s)
		if s.err != nil {
			v.logger.Warn("a signature cannot be served", "signature", s.Name, "error", s.err)
		}
		if err != nil {
			err = s.err
		}
	}
	return err
}

func (m *Manager) batchingOptions(folder string) (batching.Options, error) {
	options := m.options.Batching
	options.Concurrency = cmp.Or(options.Concurrency, m.options.Host.Threads())
	if !m.options.EnableBatching {
		return batching.Options{
			MaxBatchSize: 1, Concurrency: options.Concurrency,
			MaxQueuedBatches: options.MaxQueuedBatches, MaxQueueDelay: options.MaxQueueDelay,
		}, nil
	}
	file := filepath.Join(folder, "batching_params.pbtxt")
	if !m.options.PerModelBatching || !isFile(file) {
		return options, nil
	}
	return tfconfig.ReadBatching(file, options)
}

func (m *Manager) newSignature(v *Version, declared kfrt.Signature, options batching.Options) *signature {
	s := &signature{Signature: declared, subsets: map[string]func() (*route, error){}}
	s.Name = cmp.Or(declared.Name, defaultSignature)
	s.metrics = m.metrics.forSignature(v.name, v.label, s.Name)
	options.Logger = v.logger.With("signature", s.Name)
	options.OnWait = s.metrics.observeWait
	options.OnRun = s.metrics.observeRun
	s.bind = func(outputs []string) (*route, error) {
		callable, err := v.model.Bind(declared.Name, nil, outputs)
		if err != nil {
			return nil, err
		}
		batcher, err := batching.New(callable, options)
		return &route{callable: callable, batcher: batcher, outputs: callable.Outputs()}, err
	}
	s.whole, s.err = s.bind(nil)
	if s.err == nil {
		s.Inputs = s.whole.callable.Inputs() // That leaves out a GraphDef's optional placeholders.
	}
	return s
}

func (s *signature) run(ctx context.Context, inputs kfrt.Inputs, outputs []string) (kfrt.Outputs, error) {
	route, err := s.routeTo(outputs)
	if err != nil {
		return nil, err
	}
	arguments, err := s.arrange(inputs)
	if err != nil {
		return nil, err
	}
	results, err := route.batcher.Call(ctx, arguments...)
	if err != nil {
		return nil, err
	}
	named := make(kfrt.Outputs, len(results))
	for i, info := range route.outputs {
		if len(outputs) == 0 || slices.Contains(outputs, info.Name) {
			named[info.Name] = results[i]
		}
	}
	return named, nil
}

// arrange puts inputs in the signature's order. The callable complains of those that are missing.
func (s *signature) arrange(inputs kfrt.Inputs) ([]*tensor.Tensor, error) {
	arguments := make([]*tensor.Tensor, len(s.Inputs))
	for name, input := range inputs {
		i := indexOf(s.Inputs, name)
		if i < 0 {
			return nil, status.Errorf(status.InvalidArgument, "there is no input %q; the model's inputs are %v", name, s.Inputs)
		}
		arguments[i] = input
	}
	return arguments, nil
}

func (s *signature) routeTo(outputs []string) (*route, error) {
	for i, name := range outputs {
		if indexOf(s.Outputs, name) < 0 {
			return nil, status.Errorf(status.InvalidArgument, "there is no output %q; the model's outputs are %v", name, s.Outputs)
		}
		if slices.Contains(outputs[:i], name) {
			return nil, status.Errorf(status.InvalidArgument, "output %q is named twice", name)
		}
	}
	if len(outputs) == 0 || len(outputs) == len(s.Outputs) {
		return s.whole, s.err
	}
	sorted := slices.Sorted(slices.Values(outputs))
	key := fmt.Sprintf("%q", sorted)
	s.mu.Lock()
	subset := s.subsets[key]
	if subset == nil && len(s.subsets) < maxOutputSets {
		for i, name := range sorted {
			sorted[i] = s.Outputs[indexOf(s.Outputs, name)].Name // The caller's string may lie in a large request.
		}
		subset = sync.OnceValues(func() (*route, error) { return s.bind(sorted) })
		s.subsets[key] = subset
	}
	s.mu.Unlock()
	if subset == nil {
		return s.whole, s.err
	}
	return subset()
}
