package kfrt_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/tensor"
)

// setup is one way to load a model.
type setup struct {
	name      string
	threads   int
	isa       string
	pipeline  string
	optimizes bool
	// isFinest makes a stream of each node, and starts calls on async values.
	isFinest, starts bool
}

func (s setup) load(c conformance.Case) (*kfrt.Model, error) {
	options := []kfrt.Option{kfrt.WithTags(c.Tags...), kfrt.WithThreads(s.threads), kfrt.WithISA(s.isa), kfrt.WithPasses(s.pipeline)}
	if !s.optimizes {
		options = append(options, kfrt.WithoutOptimization())
	}
	if s.isFinest {
		options = append(options, kfrt.WithFinestStreams())
	}
	return kfrt.LoadFS(c.FS, c.Model, options...)
}

func (s setup) call(t *testing.T, model *kfrt.Model, c conformance.Case, inputs kfrt.Inputs) (kfrt.Outputs, error) {
	t.Log("with", s.name)
	if !s.starts {
		return model.RunSignature(t.Context(), c.Signature, inputs, c.Outputs...)
	}
	names := slices.AppendSeq([]string{}, maps.Keys(inputs))
	callable, err := model.Bind(c.Signature, names, c.Outputs)
	if err != nil {
		return nil, err
	}
	var values []async.Value[*tensor.Tensor]
	for _, name := range names {
		values = append(values, async.Ready(inputs[name]))
	}
	results, done := callable.Start(t.Context(), values...)
	_, err = done.Await(t.Context())
	outputs := kfrt.Outputs{}
	for i, name := range c.Outputs {
		outputs[name], _ = results[i].Get()
	}
	return outputs, err
}

// run is a [conformance.Runner].
func (s setup) run(t *testing.T, c conformance.Case, inputs kfrt.Inputs) (kfrt.Outputs, error) {
	model, err := s.load(c)
	if err != nil {
		t.Log("with", s.name)
		return nil, err
	}
	defer model.Close()
	return s.call(t, model, c, inputs)
}

// reusing returns a runner that answers every case with one model, which must have no state.
func (s setup) reusing(t *testing.T, first conformance.Case) conformance.Runner {
	model, err := s.load(first)
	require.NoError(t, err, "with %s", s.name)
	t.Cleanup(func() { require.NoError(t, model.Close()) })
	return func(t *testing.T, c conformance.Case, inputs kfrt.Inputs) (kfrt.Outputs, error) {
		return s.call(t, model, c, inputs)
	}
}

func TestControlFlowConformance(t *testing.T) {
	const lower = "lower-functional-ops"
	runners := []conformance.Runner{
		setup{name: "the finest streams", threads: 2, isFinest: true}.run,
		setup{name: "lowering and the finest streams", threads: 2, pipeline: lower, isFinest: true, starts: true}.run,
		setup{name: "async values", threads: 2, optimizes: true, starts: true}.run,
	}
	if !conformance.UnderRaceDetector {
		runners = append(runners,
			setup{name: "no passes", threads: 2}.run,
			setup{name: "lowering alone", threads: 1, pipeline: lower}.run,
			setup{name: "the default passes", threads: 1, optimizes: true}.run,
			setup{name: "lowering and the default passes", threads: 2, pipeline: lower, optimizes: true}.run)
	}
	conformance.Run(t, conformance.Suites(t, "flow"), runners...)
}

func TestSavedModelConformance(t *testing.T) {
	setups := []setup{{name: "no passes and the finest streams", threads: 2, isFinest: true}}
	for i, isa := range hostctx.ISAs() {
		setups = append(setups, setup{name: isa, threads: 2 - i%2, isa: isa, optimizes: true})
	}
	for _, path := range conformance.Suites(t, "saved") {
		suite := strings.TrimSuffix(filepath.Base(path), ".zip")
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			cases := conformance.Read(t, path)
			var runners []conformance.Runner
			for _, s := range setups {
				// The cases of a Keras model differ only in their inputs, so one model can meet all their shapes.
				if strings.HasPrefix(suite, "keras") {
					runners = append(runners, s.reusing(t, cases[0]))
				} else {
					runners = append(runners, s.run)
				}
			}
			for _, c := range cases {
				t.Run(c.Name, func(t *testing.T) { c.Check(t, runners...) })
			}
		})
	}
}

// The kernel families run their own suites on every instruction set. Here they all meet the engine.
func TestOpConformance(t *testing.T) {
	conformance.Run(t, conformance.Suites(t, "ops"), setup{name: "the default passes", threads: 1, optimizes: true}.run)
}

func TestFaultConformance(t *testing.T) {
	runners := []conformance.Runner{setup{name: "no passes", threads: 1}.run}
	for _, isa := range hostctx.ISAs() {
		runners = append(runners, setup{name: isa, threads: 1, isa: isa, optimizes: true}.run)
	}
	conformance.Run(t, conformance.Suites(t, "faults"), runners...)
}
