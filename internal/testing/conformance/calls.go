package conformance

import (
	"testing"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// Call is one run of one kernel.
type Call struct {
	Op     string
	Attrs  opmeta.Attrs
	Inputs []*tensor.Tensor
}

// Calls runs a case of an op suite, and returns the calls of kernels that it makes.
func (c Case) Calls(t *testing.T, host *hostctx.Host) []Call {
	t.Helper()
	run := newInterpreter(t, c.graph(t), &fallback.Environment{Host: host}, nil, c.Inputs(t))
	_, _ = run.fetch(c.Outputs) // Whether the case ends as it should is for Ops to judge.
	return run.calls
}
