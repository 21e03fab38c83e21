package executor_test

import (
	"context"
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestOnlyTheLastReaderOwnsAValue(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	var owned []bool
	r.declare("Owns", "x: float", "y: float")
	require.NoError(t, r.env.Kernels.Register("Owns", fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error {
		owned = append(owned, ctx.OwnsInput(0), ctx.OwnsInput(1))
		_, err := ctx.AllocateOutput(0, nil)
		return err
	})))
	r.compile(r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		x := b.Op("Neg", args[0])
		first := b.Op("Owns", x, args[0])
		second := b.Op("Owns", x, first)
		return list(b.Op("Owns", second, second))
	})).run(scalar(1))
	assert.Equal(t, []bool{false, false, true, true, false, false}, owned,
		"a value that is read again, the caller's, and one passed twice must not be owned")
}

func TestResultsShareNoMemory(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	constant, input := filled(7), filled(1)
	p := r.compile(r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		negated := b.Op("Neg", args[0])
		return list(args[0], b.Const(constant), negated, negated)
	}))
	p.run(input)
	seen := map[*float32]bool{&tensor.Flat[float32](constant)[0]: true, &tensor.Flat[float32](input)[0]: true}
	for i, want := range []float32{1, 7, -1, -1} {
		values := tensor.Flat[float32](p.results[i])
		assert.Equal(t, want, values[0])
		assert.False(t, seen[&values[0]] || p.results[i].IsScratch(), "result %d", i)
		seen[&values[0]] = true
	}
}

func TestTheOrderKeepsFewTensorsAlive(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	p := r.compile(r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		var terms []graph.Output
		for i := range 50 {
			terms = append(terms, b.Op("Mul", args[0], number(b, float32(i))))
		}
		sum := terms[0]
		for _, term := range terms[1:] {
			sum = b.Op("AddV2", term, sum)
		}
		return list(sum)
	}))
	assert.Equal(t, float32(49*50/2), p.run(filled(1))[0])
	assert.LessOrEqual(t, p.runner.ScratchBytes(), 3*4*large)
}

func TestWarmCallsAllocateOnlyTheirResults(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	for name, body := range map[string]func(b graph.Builder, args ...graph.Output) []graph.Output{
		"While": func(b graph.Builder, args ...graph.Output) []graph.Output {
			return list(r.countdown(b, "loop", args[0], args[1], func(b graph.Builder, x graph.Output) graph.Output {
				return b.Op("AddV2", b.Op("Abs", x), b.Op("Sign", x))
			}))
		},
		"frame": func(b graph.Builder, args ...graph.Output) []graph.Output {
			return list(frameCountdown(b, args[0], args[1], args[1]))
		},
	} {
		p, args := r.compile(r.function(name, 2, body)), []*tensor.Tensor{scalar(500), filled(1)}
		require.Equal(t, float32(501), p.run(args...)[0], name)
		allocations := testing.AllocsPerRun(5, func() {
			_ = p.try(context.Background(), args...)
			p.results[0].Release()
		})
		assert.LessOrEqual(t, allocations, 2.0, name)
		assert.LessOrEqual(t, p.runner.ScratchBytes(), 3*4*large, name)
	}
}

func TestAFailedCallLeaksNothing(t *testing.T) {
	r := newRig(t, 1, executor.Options{})
	r.passAfter("Fail", func(*fallback.OpKernelContext) error { return status.Errorf(status.OutOfRange, "no") })
	p := r.compile(r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		held := b.Op("Neg", args[0])
		return list(b.Op("AddV2", held, r.countdown(b, "loop", number(b, 3), held, func(b graph.Builder, x graph.Output) graph.Output {
			return b.Op("AddV2", b.Named("culprit").Op("Fail", b.Op("Abs", x)), x)
		})))
	}))
	failure := status.From(p.try(t.Context(), filled(1)))
	require.ErrorIs(t, failure, status.OutOfRange)
	assert.Equal(t, "culprit", failure.Node)
	assert.Equal(t, "Fail", failure.Op)
	assert.Equal(t, []string{"loop_body"}, failure.Calls)
	assert.Nil(t, p.results[0])
	assert.Zero(t, r.env.Host.Allocator().Stats().LentBytes)
}

// defineScale adds an op that keeps only the first element of its constant input.
func (r *rig) defineScale(constructions *int) {
	r.declare("Scale", "x: float", "weights: float")
	require.NoError(r, r.env.Kernels.Register("Scale", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		*constructions++
		factor := tensor.Flat[float32](c.ConstantInput(1))[0]
		c.DropInput(1)
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
			ctx.SetOutput(0, scalar(factor*tensor.Flat[float32](ctx.Input(0))[0]))
			return nil
		}), nil
	}))
}

func TestPackedWeightsAreFreedAndTheirKernelsReused(t *testing.T) {
	r, constructions := newRig(t, 1, executor.Options{}), 0
	r.defineScale(&constructions)
	var weights weak.Pointer[tensor.Tensor]
	f := r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		value := filled(3)
		weights = weak.Make(value)
		scaled := b.Named("scale").Op("Scale", args[0], b.Const(value))
		return list(b.Op("AddV2", scaled, b.Const(filled(1))))
	})
	p := r.compile(f)
	runtime.GC()
	assert.Nil(t, weights.Value())
	assert.Equal(t, float32(7), p.run(scalar(2))[0])
	assert.Equal(t, int64(2*4*large), p.ConstantBytes())

	again, err := r.Recompile(p.Program, f.Clone())
	require.NoError(t, err)
	p.Program = again
	assert.Equal(t, float32(16), p.run(scalar(5))[0])
	assert.Equal(t, 1, constructions)

	changed := f.Clone()
	changed.Node("scale").Rewrite("Mul", nil, changed.Node("scale").Inputs()...)
	_, err = r.Recompile(p.Program, changed)
	assert.ErrorIs(t, err, status.FailedPrecondition)
}

func TestKernelsInAFrameSeeTheConstantsThatEnterIt(t *testing.T) {
	r, constructions := newRig(t, 1, executor.Options{}), 0
	r.defineScale(&constructions)
	f := r.function("f", 2, func(b graph.Builder, args ...graph.Output) []graph.Output {
		return list(frameCountdown(b, args[0], args[1], b.Const(filled(2))))
	})
	for _, n := range f.Nodes() {
		if n.Is("AddV2") {
			n.Rewrite("Scale", nil, n.Inputs()...)
		}
	}
	assert.Equal(t, []float32{32}, r.compile(f).run(scalar(5), scalar(1)))
}
