package engine_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

type asyncTensor = async.Value[*tensor.Tensor]

// awaiting is an asynchronous kernel that passes its input on once a chain is available.
type awaiting struct {
	chain   async.Chain
	started *sync.WaitGroup
}

func (k awaiting) ComputeAsync(ctx *fallback.OpKernelContext, done func(error)) {
	ctx.SetOutput(0, ctx.Input(0))
	k.chain.AndThen(func() { done(k.chain.Err()) })
	k.started.Done()
}

func (k awaiting) asHook(t *testing.T) engine.Option {
	kernels := fallback.NewRegistry(fallback.Default())
	require.NoError(t, kernels.RegisterAsync("Hook", func(*fallback.OpKernelConstruction) (fallback.AsyncOpKernel, error) { return k, nil }))
	return engine.WithKernels(testOps, kernels)
}

// loadHeads has the inputs a and b, and the outputs -a, Hook(b) and their sum.
func loadHeads(t *testing.T, options ...engine.Option) (*engine.Model, *engine.Callable) {
	b := graph.NewBuilder("main", graph.NewLibrary(testOps, graph.Limits{}))
	first, second := negate(b, b.Arg("a", tensor.Float32)), hooked(b, b.Arg("b", tensor.Float32))
	b.Return("first", first)
	b.Return("second", second)
	b.Return("sum", b.Op("AddV2", first, second))
	f, err := b.Build()
	require.NoError(t, err)
	def, err := f.GraphDef()
	require.NoError(t, err)
	data, err := proto.Marshal(def)
	require.NoError(t, err)
	model, err := engine.LoadFS(fstest.MapFS{"model.pb": {Data: data}}, "model.pb", options...)
	closeLater(t, model, err)
	callable, err := model.Bind("", []string{"a", "b"}, []string{"first", "second", "sum"})
	require.NoError(t, err)
	return model, callable
}

func ready(x float32) asyncTensor { return async.Ready(tensor.Scalar(x)) }

func valueOf(t *testing.T, output asyncTensor) any {
	result, err := output.Await(t.Context())
	require.NoError(t, err)
	return result.At(0)
}

func errorOf[T any](t *testing.T, value async.Value[T]) error {
	_, err := value.Await(t.Context())
	return err
}

func passing(t *testing.T) engine.Option {
	return withHook(t, func(*fallback.OpKernelContext) error { return nil })
}

func TestAnOutputDoesNotWaitForAnInputThatItDoesNotNeed(t *testing.T) {
	for threads := 1; threads <= 2; threads++ {
		_, callable := loadHeads(t, passing(t), engine.WithThreads(threads))
		late := async.New[*tensor.Tensor]()
		outputs, done := callable.Start(t.Context(), ready(2), late)
		assert.Equal(t, float32(-2), valueOf(t, outputs[0]))
		assert.False(t, outputs[2].IsAvailable() || done.IsAvailable())
		late.Set(tensor.Scalar[float32](5))
		assert.Equal(t, float32(3), valueOf(t, outputs[2]))
		assert.NoError(t, errorOf(t, done))
	}
}

func TestAnErrorReachesOnlyTheOutputsThatDependOnIt(t *testing.T) {
	_, failing := loadHeads(t, withHook(t, func(*fallback.OpKernelContext) error { return status.Errorf(status.Aborted, "no") }))
	_, working := loadHeads(t, passing(t))
	ended, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		callable *engine.Callable
		second   asyncTensor
		want     status.Code
	}{
		{failing, ready(1), status.Aborted},
		{working, async.Failed[*tensor.Tensor](status.DataLoss), status.DataLoss},
		{working, async.Ready(tensor.Scalar("text")), status.InvalidArgument},
		{working, async.New[*tensor.Tensor](), status.Cancelled},
	} {
		outputs, done := c.callable.Start(ended, ready(2), c.second)
		assert.Equal(t, float32(-2), valueOf(t, outputs[0]))
		if c.want == status.Cancelled {
			cancel()
		}
		assert.ErrorIs(t, errorOf(t, outputs[1]), c.want)
		assert.ErrorIs(t, errorOf(t, outputs[2]), c.want)
		assert.ErrorIs(t, errorOf(t, done), c.want)
	}
}

func TestCloseFailsTheInputsThatHaveNotCome(t *testing.T) {
	model, callable := loadHeads(t, passing(t), engine.WithMaxCalls(1))
	_, first := callable.Start(t.Context(), ready(2), async.New[*tensor.Tensor]())
	_, queued := callable.Start(t.Context(), ready(2), ready(3))
	require.NoError(t, model.Close())
	assert.ErrorIs(t, errorOf(t, first), status.FailedPrecondition)
	assert.NoError(t, errorOf(t, queued))
	outputs, _ := callable.Start(t.Context(), ready(2), ready(3))
	assert.ErrorIs(t, errorOf(t, outputs[0]), status.FailedPrecondition)
}

func TestCallsThatWaitHoldNoGoroutine(t *testing.T) {
	const calls = 10_000
	kernel := awaiting{async.New[struct{}](), new(sync.WaitGroup)}
	kernel.started.Add(calls)
	_, callable := loadFormula(t, func(b graph.Builder, x graph.Output) graph.Output { return negate(b, hooked(b, negate(b, x))) },
		kernel.asHook(t), engine.WithThreads(2))
	var all []asyncTensor
	for i := range calls {
		outputs, _ := callable.Start(t.Context(), ready(float32(i)))
		all = append(all, outputs[0])
	}
	kernel.started.Wait()
	assert.Less(t, runtime.NumGoroutine(), 100)
	kernel.chain.Set(struct{}{})
	for i, output := range all {
		require.Equal(t, float32(i), valueOf(t, output))
	}
}

func TestNamingOutputsSkipsTheWorkOfTheOthers(t *testing.T) {
	var ops []string
	tracer := engine.WithTracer(func(event engine.TraceEvent) { ops = append(ops, event.Op) })
	model, err := engine.Load("../examples/digits/model", tracer, engine.WithThreads(1))
	closeLater(t, model, err)
	image, err := tensor.New(tensor.Float32, 1, 8, 8, 1)
	require.NoError(t, err)
	_, err = model.Run(t.Context(), engine.Inputs{"image": image})
	require.NoError(t, err)
	assert.Contains(t, ops, "ArgMax")
	ops = nil
	outputs, err := model.Run(t.Context(), engine.Inputs{"image": image}, "probabilities")
	require.NoError(t, err)
	assert.Len(t, outputs, 1)
	assert.NotContains(t, ops, "ArgMax")
}
