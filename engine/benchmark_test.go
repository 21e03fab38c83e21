package engine_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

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

// BenchmarkThroughput compares one single-threaded caller per core with 64 callers of a model that has workers.
func BenchmarkThroughput(b *testing.B) {
	c, cores := savedCase(b, "keras3_resnet"), runtime.GOMAXPROCS(0)
	measure := func(threads, callersPerCore int) func(*testing.B) {
		return func(b *testing.B) {
			callable, err := loadCase(b, c, engine.WithThreads(threads)).Bind("", nil, nil)
			require.NoError(b, err)
			inputs := orderedInputs(b, c, callable)
			b.SetParallelism(callersPerCore)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if _, err := callable.Call(context.Background(), inputs...); err != nil {
						b.Error(err)
					}
				}
			})
		}
	}
	b.Run("a caller per core", measure(1, 1))
	b.Run("64 callers", measure(cores, max(1, 64/cores)))
}

// BenchmarkCancellation reports how long a chain of large products goes on after its context has ended.
func BenchmarkCancellation(b *testing.B) {
	_, callable := loadFormula(b, func(b graph.Builder, x graph.Output) graph.Output {
		for range 100 {
			x = b.Op("MatMul", x, x)
		}
		return x
	})
	x, err := tensor.New(tensor.Float32, 2048, 2048)
	require.NoError(b, err)
	var longest time.Duration
	for b.Loop() {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Millisecond)
		deadline, _ := ctx.Deadline()
		_, err := callable.Call(ctx, x)
		longest = max(longest, time.Since(deadline))
		cancel()
		require.ErrorIs(b, err, status.DeadlineExceeded)
	}
	b.ReportMetric(longest.Seconds()*1000, "max-ms-late")
}

func BenchmarkLoad(b *testing.B) {
	path := unpack(b, savedCase(b, "keras3_resnet"))
	for b.Loop() {
		model, err := engine.Load(path)
		require.NoError(b, err)
		require.NoError(b, model.Close())
	}
}
