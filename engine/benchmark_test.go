package engine_test

import (
	"context"
	"flag"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

var modelFlag = flag.String("model", "", "the SavedModel to benchmark, in place of a small one")

func benchmarkedModel(b *testing.B) (path string) {
	if *modelFlag != "" {
		return *modelFlag
	}
	return unpack(b, savedCase(b, "keras3_resnet"))
}

// loadWithZeros returns a function that calls the benchmarked model on zeros, with open sizes taken as 1.
func loadWithZeros(b *testing.B, options ...engine.Option) func(context.Context) error {
	model, err := engine.Load(benchmarkedModel(b), options...)
	callable, err := closeLater(b, model, err).Bind("", nil, nil)
	require.NoError(b, err)
	var inputs []*tensor.Tensor
	for _, info := range callable.Inputs() {
		var shape []int
		for _, size := range info.Shape.Dims {
			shape = append(shape, max(size, 1))
		}
		zeros, err := tensor.New(info.DType, shape...)
		require.NoError(b, err)
		inputs = append(inputs, zeros)
	}
	return func(ctx context.Context) error {
		_, err := callable.Call(ctx, inputs...)
		return err
	}
}

// BenchmarkCall is the cost of a call of one scalar op.
func BenchmarkCall(b *testing.B) {
	model, callable := loadFormula(b, negate, engine.WithThreads(1))
	inputs, outputs := []*tensor.Tensor{tensor.Scalar(float32(1))}, make([]*tensor.Tensor, 1)
	b.Run("by position", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := callable.CallInto(context.Background(), inputs, outputs); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("by name", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := model.Run(context.Background(), engine.Inputs{"x": inputs[0]}, "y"); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkThroughput divides the throughput of 64 callers of a model that has workers by that of one
// single-threaded caller per core. The two take turns, so that a machine's drift falls on both.
func BenchmarkThroughput(b *testing.B) {
	const manyCallers, callsPerRound = 64, 256
	timeRound := func(run func(context.Context) error, callers int) float64 {
		var started atomic.Int32
		var group sync.WaitGroup
		start := time.Now()
		for range callers {
			group.Go(func() {
				for started.Add(1) <= callsPerRound {
					if err := run(b.Context()); err != nil {
						b.Error(err)
					}
				}
			})
		}
		group.Wait()
		return time.Since(start).Seconds()
	}
	singleThreaded, withWorkers := loadWithZeros(b, engine.WithThreads(1)), loadWithZeros(b)
	var ratios []float64
	for b.Loop() {
		ratios = append(ratios, timeRound(singleThreaded, runtime.GOMAXPROCS(0))/timeRound(withWorkers, manyCallers))
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "median-ratio")
}

// BenchmarkCancellation reports how long a warm call goes on after its deadline, wherever in the call that falls.
func BenchmarkCancellation(b *testing.B) {
	measure := func(b *testing.B, run func(context.Context) error) {
		const deadlinesPerCall = 50
		require.NoError(b, run(b.Context()))
		start := time.Now()
		require.NoError(b, run(b.Context()))
		step := time.Since(start) / deadlinesPerCall
		var latest time.Duration
		for i := 0; b.Loop(); i++ {
			deadline := time.Now().Add(step * time.Duration(i%deadlinesPerCall))
			ctx, cancel := context.WithDeadline(b.Context(), deadline)
			err := run(ctx)
			latest = max(latest, time.Since(deadline))
			cancel()
			if err != nil {
				require.ErrorIs(b, err, status.DeadlineExceeded)
			}
		}
		b.ReportMetric(latest.Seconds()*1000, "max-ms-late")
	}
	b.Run("model", func(b *testing.B) { measure(b, loadWithZeros(b)) })
	b.Run("one large product", func(b *testing.B) {
		_, callable := loadFormula(b, func(b graph.Builder, x graph.Output) graph.Output { return b.Op("MatMul", x, x) })
		x, err := tensor.New(tensor.Float32, 2048, 2048)
		require.NoError(b, err)
		measure(b, func(ctx context.Context) error {
			_, err := callable.Call(ctx, x)
			return err
		})
	})
}

func BenchmarkLoad(b *testing.B) {
	path := benchmarkedModel(b)
	for b.Loop() {
		model, err := engine.Load(path)
		require.NoError(b, err)
		require.NoError(b, model.Close())
	}
}
