package executor_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

type asyncTensor = async.Value[*tensor.Tensor]

// start calls a program on async values.
func (c *compiled) start(ctx context.Context, args ...asyncTensor) ([]asyncTensor, async.Chain) {
	results := make([]asyncTensor, len(c.results))
	for i := range results {
		results[i] = async.New[*tensor.Tensor]()
	}
	done := async.New[struct{}]()
	c.runner.Start(ctx, c.Program, args, results, func(err error) {
		if err != nil {
			done.SetError(err)
			return
		}
		done.Set(struct{}{})
	})
	return results, done
}

func TestIndependentLoopsRunSideBySide(t *testing.T) {
	r := newRig(t, 2, executor.Options{})
	var arrivals sync.WaitGroup
	arrivals.Add(2)
	r.passAfter("Meet", func(*fallback.OpKernelContext) error { // The call would never end if the loops ran in turn.
		arrivals.Done()
		arrivals.Wait()
		return nil
	})
	p := r.compile(r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		step := func(b graph.Builder, x graph.Output) graph.Output { return b.Op("Neg", b.Op("Meet", x)) }
		return list(b.Op("AddV2", r.countdown(b, "left", number(b, 1), args[0], step), r.countdown(b, "right", number(b, 1), args[0], step)))
	}))
	assert.Equal(t, float32(-6), p.run(filled(3))[0])
}

// towers sums independent chains of ops, each too small to split, with a skip connection around every other.
func (r *rig) towers(count, height int) *graph.Function {
	f := r.function("towers", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		var tops []graph.Output
		for i := range count {
			x := b.Op("Mul", args[0], number(b, float32(i)))
			for range height / 2 {
				x = b.Op("AddV2", x, b.Op("Tanh", x))
			}
			tops = append(tops, b.Op("Sum", x, b.Const(tensor.Scalar[int32](0))))
		}
		return list(b.Op("AddN", tops...))
	})
	f.Args[0].SetAttr("_output_shapes", []tensor.PartialShape{tensor.Partial(large)})
	return f
}

func TestCostsDecideTheStreams(t *testing.T) {
	streamsOf := func(threads, count, height int) int {
		var streams sync.Map
		r := newRig(t, threads, executor.Options{Tracer: func(e executor.TraceEvent) { streams.Store(e.Stream, true) }})
		r.compile(r.towers(count, height)).run(filled(1))
		return len(maps.Collect(streams.Range))
	}
	assert.Equal(t, 17, streamsOf(2, 16, 40), "a stream for each tower, and one for the sum")
	assert.Equal(t, 1, streamsOf(1, 16, 40), "one thread")
	assert.Equal(t, 1, streamsOf(2, 4, 2), "a cheap graph")
	assert.Equal(t, 1, streamsOf(2, 1, 400), "a chain")
	assert.InDelta(t, 40, streamsOf(2, 200, 2), 30, "cheap siblings merge")
}

func TestWarmStreamsAllocateOnlyTheResult(t *testing.T) {
	allocations := func(threads int) float64 {
		r := newRig(t, threads, executor.Options{})
		p, x := r.compile(r.towers(4, 40)), filled(1)
		for range 200 {
			p.run(x)
		}
		return testing.AllocsPerRun(100, func() { _ = p.try(context.Background(), x) })
	}
	assert.Equal(t, allocations(1), allocations(2))
}

func TestEveryScheduleGivesTheSameBitsAndLeaksNothing(t *testing.T) {
	rigs := []*rig{newRig(t, 1, executor.Options{}), newRig(t, 3, executor.Options{}), newRig(t, 3, executor.Options{FinestStreams: true})}
	for _, r := range rigs {
		r.defineAsync("Later", func(context.Context) error { return nil })
	}
	rapid.Check(t, func(draw *rapid.T) {
		seed, wanted := rapid.Uint64().Draw(draw, "seed"), rapid.SliceOfN(rapid.Bool(), 3, 3).Draw(draw, "wanted")
		x, y := filled(0.5), filled(-0.25)
		want := rigs[0].compile(rigs[0].randomGraph(seed))
		want.run(x, y)
		for _, r := range rigs {
			p := r.compile(r.randomGraph(seed))
			p.Program = p.Select(wanted)
			require.NoError(draw, p.try(t.Context(), x, y))
			late := async.New[*tensor.Tensor]()
			results, done := p.start(t.Context(), late, async.Ready(y))
			late.Set(x)
			_, err := done.Await(t.Context())
			require.NoError(draw, err)
			for i, isWanted := range wanted {
				got, _ := results[i].Get()
				for _, got := range []*tensor.Tensor{got, p.results[i]} {
					require.Equal(draw, isWanted, got != nil)
					if isWanted {
						require.True(draw, bytes.Equal(want.results[i].Bytes(), got.Bytes()))
					}
					got.Release()
				}
			}
		}
		for _, result := range want.results {
			result.Release()
		}
	})
	for _, r := range rigs {
		assert.Zero(t, r.env.Host.Allocator().Stats().LentBytes)
	}
}

func (r *rig) randomGraph(seed uint64) *graph.Function {
	random := rand.New(rand.NewPCG(seed, 0))
	f := r.function("f", 2, func(b graph.Builder, values ...graph.Output) []graph.Output {
		pick := func() graph.Output { return values[random.IntN(len(values))] }
		for range random.IntN(40) {
			switch x, y := pick(), pick(); random.IntN(12) {
			case 0:
				if seed%2 == 0 {
					values = append(values, b.Op("Later", x))
				}
			case 1:
				ways := b.Node("Switch", x, b.Const(tensor.Scalar(random.IntN(2) == 0)))
				values = append(values, b.Op("Merge", b.Op("Neg", ways.Output(0)), b.Op("AddV2", ways.Output(1), y)))
			case 2, 3, 4:
				for range random.IntN(30) {
					x = b.Op("Tanh", x)
				}
				values = append(values, x)
			default:
				values = append(values, b.Op("Sub", x, y))
			}
		}
		return list(pick(), frameCountdown(b, number(b, 2), pick(), pick()), b.Op("AddN", values...))
	})
	for _, arg := range f.Args {
		arg.SetAttr("_output_shapes", []tensor.PartialShape{tensor.Partial(large)})
	}
	return f
}

func TestAFailedStreamStopsAnEndlessOne(t *testing.T) {
	r := newRig(t, 2, executor.Options{FinestStreams: true})
	isLooping := make(chan struct{})
	announce := sync.OnceFunc(func() { close(isLooping) })
	r.passAfter("Spin", func(*fallback.OpKernelContext) error {
		announce()
		return nil
	})
	r.passAfter("Fail", func(*fallback.OpKernelContext) error {
		<-isLooping
		return status.Errorf(status.Aborted, "no")
	})
	p := r.compile(r.function("f", 1, func(b graph.Builder, args ...graph.Output) []graph.Output {
		spin := func(b graph.Builder, x graph.Output) graph.Output { return b.Op("Spin", x) }
		return list(r.countdown(b, "endless", number(b, 1e30), args[0], spin), b.Op("Fail", args[0]))
	}))
	assert.ErrorIs(t, p.try(t.Context(), filled(1)), status.Aborted)
	assert.Zero(t, r.env.Host.Allocator().Stats().LentBytes)
}

// BenchmarkTowers runs 16 independent towers of small ops.
func BenchmarkTowers(b *testing.B) {
	for threads := 1; threads <= 2; threads++ {
		b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
			r := newRig(b, threads, executor.Options{})
			measure(b, r.compile(r.towers(16, repeats/16)), "ns/node", filled(0.1))
		})
	}
}
