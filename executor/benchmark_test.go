package executor_test

import (
	"context"
	"testing"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

// repeats is how many ops, or trips of a loop, one call of a benchmark runs.
const repeats = 1000

func measure(b *testing.B, p *compiled, unit string, args ...*tensor.Tensor) {
	b.ReportAllocs()
	for b.Loop() {
		if err := p.try(context.Background(), args...); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*repeats), unit)
}

func (r *rig) chain(link func(b graph.Builder, x, other graph.Output) graph.Output) *graph.Function {
	return r.function("chain", 2, func(b graph.Builder, args ...graph.Output) []graph.Output {
		x := args[0]
		for range repeats {
			x = link(b, x, args[1])
		}
		return list(x)
	})
}

func add(b graph.Builder, x, other graph.Output) graph.Output { return b.Op("AddV2", x, other) }

// BenchmarkChain runs a chain of 1,000 scalar ops. Increment does next to nothing, so it shows the cost of
// the executor alone.
func BenchmarkChain(b *testing.B) {
	r := newRig(b, 1, executor.Options{})
	r.define("Increment", func(ctx *fallback.OpKernelContext) error {
		x := tensor.Flat[float32](ctx.Input(0))[0]
		out, err := ctx.ForwardOrAllocateOutput(0, nil, 0)
		if err == nil {
			tensor.Flat[float32](out)[0] = x + 1
		}
		return err
	})
	increment := func(b graph.Builder, x, _ graph.Output) graph.Output { return b.Op("Increment", x) }
	b.Run("Increment", func(b *testing.B) { measure(b, r.compile(r.chain(increment)), "ns/node", scalar(0), scalar(1)) })
	b.Run("AddV2", func(b *testing.B) { measure(b, r.compile(r.chain(add)), "ns/node", scalar(0), scalar(1)) })
}

// BenchmarkLoop runs a loop of three scalar ops, in both forms.
func BenchmarkLoop(b *testing.B) {
	r := newRig(b, 1, executor.Options{})
	b.Run("While", func(b *testing.B) {
		measure(b, r.compile(r.function("f", 2, func(b graph.Builder, args ...graph.Output) []graph.Output {
			return list(r.countdown(b, "loop", args[0], args[1], func(b graph.Builder, x graph.Output) graph.Output {
				return add(b, x, number(b, 1))
			}))
		})), "ns/trip", scalar(repeats), scalar(1))
	})
	b.Run("frame", func(b *testing.B) {
		measure(b, r.compile(r.function("f", 2, func(b graph.Builder, args ...graph.Output) []graph.Output {
			return list(frameCountdown(b, args[0], args[1], args[1]))
		})), "ns/trip", scalar(repeats), scalar(1))
	})
}

func BenchmarkCompile(b *testing.B) {
	r := newRig(b, 1, executor.Options{})
	f := r.chain(add)
	for b.Loop() {
		r.compile(f)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*repeats), "ns/node")
}
