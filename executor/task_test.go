package executor_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
)

// blocking is an asynchronous kernel that passes its input on once the function has returned.
type blocking func(ctx context.Context) error

func (wait blocking) ComputeAsync(ctx *fallback.OpKernelContext, done func(error)) {
	ctx.RunBlocking(done, func() error {
		ctx.SetOutput(0, ctx.Input(0))
		return wait(ctx.Context())
	})
}

func (r *rig) defineAsync(op string, kernel blocking) {
	r.declare(op, "x: float")
	factory := func(*fallback.OpKernelConstruction) (fallback.AsyncOpKernel, error) { return kernel, nil }
	require.NoError(r, r.env.Kernels.RegisterAsync(op, factory))
}

func TestIndependentAsyncKernelsOverlapWithEachOtherAndWithOtherWork(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	var arrivals sync.WaitGroup
	arrivals.Add(3)
	r.defineAsync("Meet", func(context.Context) error {
		arrivals.Done()
		arrivals.Wait()
		return nil
	})
	r.passAfter("Arrive", func(*fallback.OpKernelContext) error {
		arrivals.Done()
		return nil
	})
	p := r.compile(r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		x := b.Op("Neg", args[0])
		return list(b.Op("AddV2", b.Op("AddV2", b.Op("Meet", x), b.Op("Meet", x)), b.Op("Arrive", x)))
	}))
	assert.Equal(t, float32(-6), p.run(filled(2))[0])
}

func TestAsyncKernelsRunInLoopsAndNotOnDeadBranches(t *testing.T) {
	var runs, traced atomic.Int32
	r := newRig(t, 2, executor.Options{Tracer: func(e executor.TraceEvent) {
		if e.Op == "Count" {
			traced.Add(1)
		}
	}})
	r.defineAsync("Count", func(context.Context) error {
		runs.Add(1)
		return nil
	})
	p := r.compile(r.function("f", 2, func(b graph.Builder, args ...graph.Output) []graph.Output {
		looped := r.countdown(b, "loop", args[0], args[1], func(b graph.Builder, x graph.Output) graph.Output { return b.Op("Count", x) })
		ways := b.Node("Switch", looped, b.Op("Greater", args[0], number(b, 0)))
		return list(b.Op("Merge", b.Op("Neg", ways.Output(0)), b.Op("Count", ways.Output(1))))
	}))
	assert.Equal(t, []float32{-5}, p.run(scalar(0), scalar(5)))
	assert.Zero(t, runs.Load())
	assert.Equal(t, []float32{5}, p.run(scalar(3), scalar(5)))
	assert.Equal(t, int32(4), runs.Load())
	assert.Equal(t, int32(4), traced.Load())
}

func TestAFailureCancelsAndAwaitsWhatWasLaunched(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	started, hasEnded := make(chan struct{}), false
	r.defineAsync("Wait", func(ctx context.Context) error {
		close(started)
		<-ctx.Done()
		hasEnded = true
		return nil
	})
	r.passAfter("Fail", func(*fallback.OpKernelContext) error {
		<-started
		return status.Errorf(status.Aborted, "no")
	})
	p := r.compile(r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		x := b.Op("Neg", args[0])
		return list(b.Op("Wait", x), b.Op("Fail", x))
	}))
	assert.ErrorIs(t, p.try(t.Context(), filled(1)), status.Aborted)
	assert.True(t, hasEnded)
	assert.Zero(t, r.env.Host.Allocator().Stats().LentBytes)
}
