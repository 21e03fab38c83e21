package kfrt_test

import (
	"testing"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/conformance"
)

// runner loads a case's model with some options, and calls it.
func runner(setup string, options ...kfrt.Option) conformance.Runner {
	return func(t *testing.T, c conformance.Case, inputs conformance.Tensors) (conformance.Tensors, error) {
		t.Log("with", setup)
		model, err := kfrt.LoadFS(c.FS, c.Model, append(options, kfrt.WithTags(c.Tags...))...)
		if err != nil {
			return nil, err
		}
		defer model.Close()
		return model.RunSignature(t.Context(), c.Signature, inputs, c.Outputs...)
	}
}

// modelRunners covers the optimised path on each instruction set, and the plain one.
func modelRunners() []conformance.Runner {
	runners := []conformance.Runner{runner("no optimisation", kfrt.WithoutOptimization(), kfrt.WithThreads(1))}
	for i, isa := range hostctx.ISAs() {
		runners = append(runners, runner(isa, kfrt.WithISA(isa), kfrt.WithThreads(2-i%2)))
	}
	return runners
}

func TestControlFlowConformance(t *testing.T) {
	lowered := kfrt.WithPasses("lower-functional-ops")
	conformance.Run(t, conformance.Suites(t, "flow"),
		runner("no optimisation", kfrt.WithoutOptimization(), kfrt.WithThreads(2)),
		runner("lowering alone", lowered, kfrt.WithoutOptimization(), kfrt.WithThreads(1)),
		runner("the defaults", kfrt.WithThreads(1)),
		runner("lowering", lowered, kfrt.WithThreads(2)))
}

func TestSavedModelConformance(t *testing.T) {
	conformance.Run(t, conformance.Suites(t, "saved"), modelRunners()...)
}

// The kernel families run their own suites on every instruction set. Here they all meet the engine.
func TestOpConformance(t *testing.T) {
	conformance.Run(t, conformance.Suites(t, "ops"), runner("the defaults", kfrt.WithThreads(1)))
}
