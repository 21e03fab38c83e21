package executor_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// The suites in testdata/cases/flow, which the root package runs, hold TensorFlow's answers for control
// flow. These tests cover what an answer cannot show.

func TestCancellationStopsEndlessLoops(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	var cancel context.CancelFunc
	r.passAfter("Cancel", func(*fallback.OpKernelContext) error {
		cancel()
		return nil
	})
	empty := r.function("empty", 1, func(_ graph.Builder, args ...graph.Output) []graph.Output { return args })
	for name, body := range map[string]func(b graph.Builder, args ...graph.Output) []graph.Output{
		"a While with no steps": func(b graph.Builder, args ...graph.Output) []graph.Output {
			return b.While(empty, empty, b.Op("Cancel", args[0])).Outputs()
		},
		"a frame": func(b graph.Builder, args ...graph.Output) []graph.Output {
			return list(frameCountdown(b, b.Op("Cancel", args[0]), args[0], args[0]))
		},
	} {
		p := r.compile(r.function("f", 1, body))
		ctx, stop := context.WithCancel(t.Context())
		cancel = func() { go stop() }
		assert.ErrorIs(t, p.try(ctx, scalar(float32(math.Inf(1)))), status.Cancelled, name)
		cancel = func() {}
		assert.Equal(t, []float32{0}, p.run(scalar(0)), "%s, afterwards", name)
	}
}

// lateTimer is a context whose deadline passes unannounced, as when no core is free to run its timer.
type lateTimer struct {
	context.Context
	deadline time.Time
}

func (c lateTimer) Deadline() (time.Time, bool) { return c.deadline, true }

func TestADeadlineDoesNotWaitForItsTimer(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	empty := r.function("empty", 1, func(_ graph.Builder, args ...graph.Output) []graph.Output { return args })
	p := r.compile(r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		return b.While(empty, empty, args[0]).Outputs()
	}))
	assert.ErrorIs(t, p.try(lateTimer{t.Context(), time.Now().Add(time.Millisecond)}, scalar(1)), status.DeadlineExceeded)
}

func TestRecursionStopsAtTheDepthLimit(t *testing.T) {
	r := newRig(t, 1, executor.Options{CallDepth: 50})
	f := graph.NewFunction("endless", r.library)
	x := f.AddArg("x", tensor.Float32).Output(0)
	attrs := opmeta.Attrs{"f": opmeta.Value(opmeta.Func{Name: "endless"}), "Tout": opmeta.Value([]tensor.DType{tensor.Float32})}
	f.AddRet("y", f.Add("again", "PartitionedCall", attrs, x).Output(0))
	require.NoError(t, r.library.Add(f))
	p := r.compile(f)
	for range 2 {
		failure := status.From(p.try(t.Context(), scalar(1)))
		require.ErrorIs(t, failure, status.ResourceExhausted)
		assert.Len(t, failure.Calls, 50)
	}
}

func TestAllMissingOpsAreListed(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	r.declare("Inner", "x: float")
	r.declare("Outer", "x: float")
	r.declare("Unused", "x: float")
	callee := r.function("callee", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		b.Op("Unused", args[0])
		return list(b.Op("Inner", args[0]))
	})
	f := r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		return b.Call(callee, b.Op("Outer", b.Op("Neg", args[0]))).Outputs()
	})
	survey := r.Survey(f)
	assert.Equal(t, 1, survey.Ops["Neg"])
	assert.Len(t, survey.Missing, 2)
	_, err := r.Compile(f)
	require.ErrorIs(t, err, status.NotFound)
	assert.ErrorContains(t, err, `missing ops: "Inner", "Outer";`)
}

func TestProgramsPastTheNodeLimitAreRefused(t *testing.T) {
	r := newRig(t, 1, executor.Options{Nodes: 10})
	_, err := r.Compile(r.function("f", 2, func(b graph.Builder, args ...graph.Output) []graph.Output {
		return list(r.countdown(b, "loop", args[0], args[1], func(b graph.Builder, x graph.Output) graph.Output { return b.Op("Neg", x) }))
	}))
	assert.ErrorIs(t, err, status.ResourceExhausted)
}

func TestAFrameThatDependsOnItsOwnExitIsRefused(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	_, err := r.Compile(r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		through := func(x graph.Output) graph.Output { return b.Op("Exit", b.With("frame_name", "same").Op("Enter", x)) }
		return list(through(through(args[0])))
	}))
	assert.ErrorIs(t, err, status.Unimplemented)
}

func TestWrongArgumentsAreRefused(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	p := r.compile(r.function("f", 1, func(_ graph.Builder, args ...graph.Output) []graph.Output { return args }))
	for _, args := range [][]*tensor.Tensor{{}, {nil}, {tensor.Scalar(int32(1))}, {scalar(1), scalar(2)}} {
		assert.ErrorIs(t, p.try(t.Context(), args...), status.InvalidArgument)
	}
}

func TestTheTracerSeesEveryKernel(t *testing.T) {
	var events []executor.TraceEvent
	r := newRig(t, 1, executor.Options{Tracer: func(e executor.TraceEvent) { events = append(events, e) }})
	r.passAfter("Work", func(ctx *fallback.OpKernelContext) error {
		ctx.CountFlops(42)
		return nil
	})
	r.compile(r.function("f", 2, func(b graph.Builder, args ...graph.Output) []graph.Output {
		return list(r.countdown(b, "loop", args[0], args[1], func(b graph.Builder, x graph.Output) graph.Output { return b.Op("Work", x) }))
	})).run(scalar(3), filled(0))
	counts := map[string]int{}
	for i, e := range events {
		counts[e.Op]++
		assert.False(t, e.End.Before(e.Start) || i > 0 && e.Start.Before(events[i-1].End))
		if e.Op == "Work" {
			assert.Equal(t, int64(42), e.Flops)
			assert.Equal(t, []tensor.Shape{{large}}, e.Inputs)
			assert.Equal(t, e.Inputs, e.Outputs)
		}
	}
	assert.Equal(t, map[string]int{"Greater": 4, "Sub": 3, "Work": 3}, counts)
}
