package kerneltest

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Call is an op with its inputs and attributes. The methods that refine it return a changed copy, so one
// call can be the base of several.
type Call struct {
	op        string
	inputs    []*tensor.Tensor
	attrs     opmeta.Attrs
	constants []int
	tolerance conformance.Tolerance
	env       *fallback.Environment
}

// Op starts a call. The inputs imply the attributes that hold their types, and the length of a list. An op
// with lists of several lengths needs all but one of them from [Call.Attr].
func Op(name string, inputs ...*tensor.Tensor) Call {
	return Call{op: name, inputs: inputs, attrs: opmeta.Attrs{}}.Within(1e-5, 1e-6)
}

// Attr sets an attribute to any value that [opmeta.Value] takes.
func (c Call) Attr(name string, value any) Call {
	c.attrs = maps.Clone(c.attrs)
	c.attrs.Set(name, value)
	return c
}

// Constant shows the inputs at these positions to the kernel's factory, as a model does with its weights.
func (c Call) Constant(positions ...int) Call {
	c.constants = slices.Concat(c.constants, positions)
	return c
}

// Within lets a float pass when |got - want| <= absolute + relative*|want|. The default is 1e-5 and 1e-6.
// NaN matches only NaN, and all other elements must be equal.
func (c Call) Within(relative, absolute float64) Call {
	c.tolerance = conformance.Tolerance{Relative: relative, Absolute: absolute}
	return c
}

// In makes the call run just once, with the host, registries, limits, files and resources of env.
func (c Call) In(env *fallback.Environment) Call {
	c.env = env
	return c
}

// Expect fails the test unless the op gives these outputs. A nil stands for an output that may be anything.
func (c Call) Expect(t testing.TB, want ...*tensor.Tensor) {
	t.Helper()
	for _, run := range c.sweep(t) {
		c.require(t, run, run.err)
		c.require(t, run, c.compare(run.outputs, want))
	}
}

// ExpectError fails the test unless the op fails, at construction or when it runs, with the code and a
// message that holds each of the parts.
func (c Call) ExpectError(t testing.TB, code status.Code, parts ...string) {
	t.Helper()
	for _, run := range c.sweep(t) {
		if !errors.Is(run.err, code) {
			t.Fatalf("%s, %s: got the error %v, want %v", c.op, run.setting, run.err, code)
		}
		for _, part := range parts {
			if !strings.Contains(run.err.Error(), part) {
				t.Fatalf("%s, %s: the error %q does not say %q", c.op, run.setting, run.err, part)
			}
		}
	}
}

// Run returns the outputs, as plain tensors. It fails the test if the op fails, or if one that is not
// stateful gives different answers in different settings.
func (c Call) Run(t testing.TB) []*tensor.Tensor {
	t.Helper()
	runs := c.sweep(t)
	for _, run := range runs {
		c.require(t, run, run.err)
		if meta, ok := c.meta(); ok && !meta.IsStateful {
			c.require(t, run, c.compare(run.outputs, runs[0].outputs))
		}
	}
	return runs[0].outputs
}

// Try runs the op once, and returns its outputs or its error. Only a leak, a write to an input or a panic
// fails the test.
func (c Call) Try(t testing.TB) ([]*tensor.Tensor, error) {
	t.Helper()
	env, closeHost := c.environment(t, setting{threads: 1})
	defer closeHost()
	run := c.runOnce(t, env, setting{threads: env.Host.Threads(), isa: env.Host.ISA()})
	return run.outputs, run.err
}

func (c Call) require(t testing.TB, run run, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s, %s: %v", c.op, run.setting, err)
	}
}
