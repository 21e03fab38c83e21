package kerneltest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/tensor"
)

// mostThreads is odd, so that a sweep also cuts work unevenly.
const mostThreads = 3

// setting is one point of a sweep.
type setting struct {
	isa        string
	threads    int
	ownsInputs bool
}

func (s setting) String() string {
	inputs := "shared"
	if s.ownsInputs {
		inputs = "reusable"
	}
	return fmt.Sprintf("on %s with %d thread(s) and %s inputs", s.isa, s.threads, inputs)
}

// run is what the op did in one setting.
type run struct {
	setting setting
	outputs []*tensor.Tensor
	err     error
}

// NewEnvironment returns an environment for [Call.In], with a host of two threads that is closed when the
// test ends. Set its other fields before the first call.
func NewEnvironment(t testing.TB) *fallback.Environment {
	t.Helper()
	env, closeHost := Call{}.environment(t, setting{threads: 2})
	t.Cleanup(closeHost)
	return env
}

func (c Call) environment(t testing.TB, s setting) (env *fallback.Environment, closeHost func()) {
	t.Helper()
	if c.env != nil {
		return c.env, func() {}
	}
	host, err := hostctx.New(hostctx.Options{ISA: s.isa, Threads: s.threads})
	if err != nil {
		t.Fatal(err)
	}
	return &fallback.Environment{Host: host}, func() { host.Close() }
}

func (c Call) settings() []setting {
	if c.env != nil {
		return []setting{{isa: c.env.Host.ISA(), threads: c.env.Host.Threads()}}
	}
	var settings []setting
	for _, isa := range hostctx.ISAs() {
		for threads := 1; threads <= mostThreads; threads++ {
			settings = append(settings, setting{isa, threads, false}, setting{isa, threads, true})
		}
	}
	return settings
}

func (c Call) sweep(t testing.TB) []run {
	t.Helper()
	var runs []run
	for _, s := range c.settings() {
		func() {
			t.Helper()
			env, closeHost := c.environment(t, s)
			defer closeHost()
			runs = append(runs, c.runOnce(t, env, s))
		}()
	}
	return runs
}

// runOnce fails the test if the kernel misbehaves. An error that it returns is no misbehaviour.
func (c Call) runOnce(t testing.TB, env *fallback.Environment, s setting) run {
	t.Helper()
	result, node := run{setting: s}, c.node()
	kernel, err := env.NewKernel(node)
	result.err = err
	if err == nil {
		c.require(t, result, c.invoke(t, env, kernel, node.Constants, &result))
		c.require(t, result, c.checkShapes(node, result.outputs))
	}
	if panicked := (*hostctx.PanicError)(nil); errors.As(result.err, &panicked) {
		t.Fatalf("%s, %s: %v\n%s", c.op, s, panicked, panicked.Stack)
	}
	return result
}

// invoke fills in result, and returns the kernel's misbehaviour, if any.
func (c Call) invoke(t testing.TB, env *fallback.Environment, kernel *fallback.Kernel, constants []*tensor.Tensor, result *run) error {
	memory := new(conformance.JunkAllocator)
	invoker := invoke.New(env.Host, env, env.Limits.WithDefaults().TensorBytes, memory)
	invoker.SetContext(t.Context())
	soilHeaders(invoker.Pool())

	inputs := slices.Clone(constants)
	watched := slices.Clone(constants)
	for i, input := range c.inputs {
		if inputs[i] == nil {
			inputs[i] = copyOf(memory, input)
			if !result.setting.ownsInputs {
				watched[i] = inputs[i].Retain()
			}
		} else if i < kernel.NumInputs() && !kernel.NeedsInput(i) {
			inputs[i] = nil
		}
	}
	outputs := make([]*tensor.Tensor, kernel.NumOutputs())
	finished := make(chan error, 1)
	invoker.Start((*invoke.Kernel)(kernel), inputs, outputs, func(err error) { finished <- err })
	result.err = <-finished
	if result.err == nil {
		for _, output := range outputs {
			result.outputs = append(result.outputs, output.Clone())
			output.Release()
		}
	}

	for i, input := range watched {
		if input != nil {
			if err := compareTensors(input, c.inputs[i], conformance.Tolerance{}); err != nil {
				return fmt.Errorf("the kernel wrote to input %d: %w", i, err)
			}
			input.Release()
		}
	}
	if lent := memory.Lent(); lent != 0 {
		return fmt.Errorf("the kernel leaked %d buffer(s)", lent)
	}
	return nil
}
