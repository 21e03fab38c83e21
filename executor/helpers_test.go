package executor_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	_ "github.com/kfrt/kfrt/kernels/arrayops"
	_ "github.com/kfrt/kfrt/kernels/mathops"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is an executor with registries of its own, for a test to add ops to.
type rig struct {
	testing.TB
	*executor.Executor
	env     *fallback.Environment
	library *graph.Library
}

func newRig(t testing.TB, threads int, options executor.Options) *rig {
	host, err := hostctx.New(hostctx.Options{Threads: threads, Cores: threads})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, host.Close()) })
	env := &fallback.Environment{Host: host, Ops: opmeta.NewRegistry(opmeta.Default()), Kernels: fallback.NewRegistry(fallback.Default())}
	return &rig{TB: t, Executor: executor.New(env, options), env: env, library: graph.NewLibrary(env.Ops, graph.Limits{})}
}

// declare adds the signature of an op from floats to one float.
func (r *rig) declare(op string, inputs ...string) {
	require.NoError(r, r.env.Ops.Register(opmeta.Op(op).Input(inputs...).Output("out: float")))
}

// define adds an op of one input.
func (r *rig) define(op string, compute fallback.ComputeFunc) {
	r.declare(op, "x: float")
	require.NoError(r, r.env.Kernels.Register(op, fallback.FactoryOf(compute)))
}

// passAfter adds an op that passes its input on, unless before fails.
func (r *rig) passAfter(op string, before func(ctx *fallback.OpKernelContext) error) {
	r.define(op, func(ctx *fallback.OpKernelContext) error {
		ctx.SetOutput(0, ctx.Input(0))
		return before(ctx)
	})
}

// function builds a function of float arguments.
func (r *rig) function(name string, arguments int, body func(b graph.Builder, args ...graph.Output) []graph.Output) *graph.Function {
	b := graph.NewBuilder(name, r.library)
	args := make([]graph.Output, arguments)
	for i := range args {
		args[i] = b.Arg(string(rune('a'+i)), tensor.Float32)
	}
	for i, result := range body(b, args...) {
		b.Return("result_"+string(rune('a'+i)), result)
	}
	f, err := b.Build()
	require.NoError(r, err)
	return f
}

func list(outputs ...graph.Output) []graph.Output { return outputs }

func number(b graph.Builder, value float32) graph.Output { return b.Const(tensor.Scalar(value)) }

// countdown returns a loop that applies step to x, n times.
func (r *rig) countdown(b graph.Builder, name string, n, x graph.Output, step func(graph.Builder, graph.Output) graph.Output) graph.Output {
	condition := r.function(name+"_condition", 2, func(b graph.Builder, args ...graph.Output) []graph.Output {
		return list(b.Op("Greater", args[0], number(b, 0)))
	})
	body := r.function(name+"_body", 2, func(b graph.Builder, args ...graph.Output) []graph.Output {
		return list(b.Op("Sub", args[0], number(b, 1)), step(b, args[1]))
	})
	return b.While(condition, body, n, x).Output(1)
}

// frameCountdown is countdown as a Switch/Merge graph, in which each step adds an invariant.
func frameCountdown(b graph.Builder, n, x, invariant graph.Output) graph.Output {
	enter := b.With("frame_name", "loop")
	constant := func(o graph.Output) graph.Output { return enter.With("is_constant", true).Op("Enter", o) }
	variable := func(start graph.Output) *graph.Node {
		entered := enter.Op("Enter", start)
		return b.Node("Merge", entered, entered)
	}
	counter, sum := variable(n), variable(x)
	goOn := b.Op("LoopCond", b.Op("Greater", counter.Output(0), constant(number(b, 0))))
	counterWays, sumWays := b.Node("Switch", counter.Output(0), goOn), b.Node("Switch", sum.Output(0), goOn)
	counter.SetInput(1, b.Op("NextIteration", b.Op("Sub", counterWays.Output(1), constant(number(b, 1)))))
	sum.SetInput(1, b.Op("NextIteration", b.Op("AddV2", sumWays.Output(1), constant(invariant))))
	return b.Op("Exit", sumWays.Output(0))
}

// compiled is a program with a runner of its own.
type compiled struct {
	testing.TB
	*executor.Program
	runner  *executor.Runner
	results []*tensor.Tensor
}

func (r *rig) compile(f *graph.Function) *compiled {
	program, err := r.Compile(f)
	require.NoError(r, err)
	return &compiled{TB: r, Program: program, runner: r.NewRunner(), results: make([]*tensor.Tensor, len(f.Rets))}
}

func (c *compiled) try(ctx context.Context, args ...*tensor.Tensor) error {
	return c.runner.Run(ctx, c.Program, args, c.results)
}

// run returns the elements of the first result.
func (c *compiled) run(args ...*tensor.Tensor) []float32 {
	require.NoError(c, c.try(c.Context(), args...))
	return tensor.Flat[float32](c.results[0])
}

func scalar(value float32) *tensor.Tensor { return tensor.Scalar(value) }

// large is too big to travel with its header, and so comes from the arena.
const large = 1024

func filled(value float32) *tensor.Tensor {
	values := make([]float32, large)
	for i := range values {
		values[i] = value
	}
	return tensor.Vector(values...)
}
