package engine_test

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// heapSlack is what the live heap may move by in a test that expects it to stay flat.
const heapSlack = 512 << 10

func TestConcurrentCallersOfSeveralModelsGetTheSameBits(t *testing.T) {
	host, err := hostctx.New(hostctx.Options{Threads: 2})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, host.Close()) })
	var checks []func()
	for _, suite := range []string{"keras3_mobilenet", "keras3_transformer", "keras3_gru_bidirectional"} {
		c := savedCase(t, suite)
		model, inputs := loadCase(t, c, engine.WithHost(host)), c.Inputs(t)
		want, err := model.Run(t.Context(), inputs)
		require.NoError(t, err)
		checks = append(checks, func() {
			got, err := model.Run(t.Context(), inputs)
			assert.NoError(t, err)
			for name, output := range got {
				assert.Equal(t, want[name].Bytes(), output.Bytes(), suite)
				output.Release()
			}
		})
	}
	var callers sync.WaitGroup
	for i := range 64 {
		callers.Go(func() {
			for j := range 3 {
				checks[(i+j)%len(checks)]()
			}
		})
	}
	callers.Wait()
}

func TestMemoryIsFlatOverAMillionCalls(t *testing.T) {
	model, callable := loadFormula(t, negate, engine.WithThreads(1))
	inputs, outputs := []*tensor.Tensor{tensor.Scalar(float32(1))}, make([]*tensor.Tensor, 1)
	calls := 1_000_000
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		calls = 100_000 // The detector slows them down. Even 8 bytes lost per call would still show.
	}
	ctx, before := t.Context(), liveHeap()
	for range calls {
		if err := callable.CallInto(ctx, inputs, outputs); err != nil {
			t.Fatal(err)
		}
	}
	assert.Less(t, liveHeap()-before, int64(heapSlack))
	assert.Equal(t, int64(calls), model.Stats().Calls)
}

func TestMemoryIsFlatOverThousandsOfShapes(t *testing.T) {
	_, callable := loadFormula(t, func(b graph.Builder, x graph.Output) graph.Output {
		ones := b.Op("Fill", b.Op("Shape", x), number(b, 1))
		return b.Op("Sum", b.Op("AddV2", x, ones), b.Const(tensor.Scalar(int32(0))))
	})
	zeros, before := make([]float32, 3000), liveHeap()
	for n := range zeros {
		// Some shapes recur often enough to be specialised, and later evicted.
		for range 1 + 100*max(0, 1-n%50) {
			require.Equal(t, float32(n), call(t, callable, zeros[:n]...)[0])
		}
	}
	assert.Less(t, liveHeap()-before, int64(2*heapSlack))
}

func TestLoadAndCloseLeaveNothingBehind(t *testing.T) {
	c := savedCase(t, "module_vocabulary_asset")
	inputs := c.Inputs(t)
	round := func() {
		model, err := engine.LoadFS(c.FS, c.Model, engine.WithThreads(2))
		require.NoError(t, err)
		_, err = model.RunSignature(t.Context(), c.Signature, inputs)
		require.NoError(t, err)
		require.NoError(t, model.Close())
	}
	round()
	before := liveHeap()
	for range 100 {
		round()
	}
	assert.Less(t, liveHeap()-before, int64(heapSlack))
	goleak.VerifyNone(t)
}

func TestOutputsOutliveTheModelAndAreCollected(t *testing.T) {
	model, callable := loadFormula(t, negate)
	dropped := weak.Make(&call(t, callable, make([]float32, 1000)...)[0])
	kept := call(t, callable, append(make([]float32, 999), 1)...)
	call(t, callable, make([]float32, 1000)...)
	runtime.GC()
	assert.Nil(t, dropped.Value())
	require.NoError(t, model.Close())
	assert.Equal(t, float32(-1), kept[999])
}

func TestAWarmCallAllocatesOnlyItsOutput(t *testing.T) {
	for _, suite := range []string{"keras3_mlp", "keras3_resnet", "keras3_mobilenet", "keras3_transformer", "keras2_lstm", "keras3_lstm"} {
		c := savedCase(t, suite)
		synctest.Test(t, func(t *testing.T) {
			callable, err := loadCase(t, c, engine.WithThreads(1)).Bind("", nil, nil)
			require.NoError(t, err)
			inputs, outputs := orderedInputs(t, c, callable), make([]*tensor.Tensor, len(callable.Outputs()))
			run := func() {
				_ = callable.CallInto(context.Background(), inputs, outputs)
				for _, output := range outputs {
					output.Release()
				}
			}
			for range 20 {
				run()
				synctest.Wait() // Shapes that recur are compiled for in the background, which allocates.
			}
			require.NotNil(t, outputs[0])
			assert.LessOrEqual(t, testing.AllocsPerRun(10, run), float64(2*len(outputs)), suite)
		})
	}
}

func TestOneThreadMeansTheCallersGoroutine(t *testing.T) {
	var stack string
	_, callable := loadFormula(t, hooked, engine.WithThreads(1), withHook(t, func(*fallback.OpKernelContext) error {
		buffer := make([]byte, 1<<16)
		stack = string(buffer[:runtime.Stack(buffer, false)])
		return nil
	}))
	call(t, callable, 1)
	assert.Contains(t, stack, "engine_test.call(")
	goleak.VerifyNone(t)
}

// holdCalls returns a model whose calls stay in a kernel until release is closed.
func holdCalls(t *testing.T, running *atomic.Int32, release chan struct{}, options ...engine.Option) (*engine.Model, *engine.Callable) {
	return loadFormula(t, hooked, append(options, engine.WithThreads(1), withHook(t, func(*fallback.OpKernelContext) error {
		running.Add(1)
		<-release
		return nil
	}))...)
}

func TestCloseWaitsForCallsAndRefusesLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		var isClosed atomic.Bool
		release := make(chan struct{})
		model, callable := holdCalls(t, &running, release)
		go func() {
			_, err := callable.Call(t.Context(), tensor.Scalar(float32(1)))
			assert.NoError(t, err)
		}()
		synctest.Wait()
		go func() { isClosed.Store(model.Close() == nil) }()
		synctest.Wait()
		assert.False(t, isClosed.Load())
		_, err := callable.Call(t.Context(), tensor.Scalar(float32(1)))
		assert.ErrorIs(t, err, status.FailedPrecondition)

		close(release)
		synctest.Wait()
		assert.True(t, isClosed.Load())
		assert.Equal(t, int32(1), running.Load())
		assert.NoError(t, model.Close())
		_, err = model.Bind("", nil, nil)
		assert.ErrorIs(t, err, status.FailedPrecondition)
	})
}

func TestCallsPastTheBoundWaitForTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		release := make(chan struct{})
		model, callable := holdCalls(t, &running, release, engine.WithMaxCalls(2))
		for range 5 {
			go func() {
				_, err := callable.Call(t.Context(), tensor.Scalar(float32(1)))
				assert.NoError(t, err)
			}()
		}
		synctest.Wait()
		assert.Equal(t, int32(2), running.Load())
		assert.Equal(t, 5, model.Stats().InFlight)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := callable.Call(ctx, tensor.Scalar(float32(1)))
		assert.ErrorIs(t, err, status.DeadlineExceeded)

		close(release)
		synctest.Wait()
		assert.Equal(t, int32(5), running.Load())
		assert.Equal(t, time.Second, model.Stats().MaxLatency)
	})
}

func TestACancelledCallSkipsTheRestAndTheModelStillWorks(t *testing.T) {
	c, kernels, cancel := savedCase(t, "keras3_resnet"), 0, func() {}
	model := loadCase(t, c, engine.WithTracer(func(engine.TraceEvent) {
		if kernels++; kernels == 2 {
			cancel()
		}
	}))
	c.Check(t, func(t *testing.T, _ conformance.Case, inputs engine.Inputs) (engine.Outputs, error) {
		var ctx context.Context
		ctx, cancel = context.WithCancel(t.Context())
		defer cancel()
		_, err := model.Run(ctx, inputs)
		assert.ErrorIs(t, err, status.Cancelled)
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, 2, kernels)
		return model.Run(t.Context(), inputs)
	})
}
