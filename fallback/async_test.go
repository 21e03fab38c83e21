package fallback_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

type asyncFunc func(ctx *fallback.OpKernelContext, done func(error))

func (f asyncFunc) ComputeAsync(ctx *fallback.OpKernelContext, done func(error)) { f(ctx, done) }

func asyncEnvironment(t *testing.T, compute asyncFunc) *fallback.Environment {
	env := environmentWith(t, unaryOp(), nil)
	require.NoError(t, env.Kernels.RegisterAsync(testOp, func(*fallback.OpKernelConstruction) (fallback.AsyncOpKernel, error) { return compute, nil }))
	return env
}

func TestRunWaitsForInputsAndPublishesAfterCompute(t *testing.T) {
	var results []async.Value[*tensor.Tensor]
	env := unaryEnvironment(t, func(ctx *fallback.OpKernelContext) error {
		err := negate(ctx)
		assert.False(t, results[0].IsAvailable())
		return err
	})
	input, x := async.New[*tensor.Tensor](), pooledFloats(t, env)
	results, finished := env.Run(t.Context(), floatKernel(t, env), input)
	assert.False(t, finished.IsAvailable())

	tensor.Flat[float32](x)[0] = 3
	input.Set(x)
	y, err := results[0].Await(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []any{float32(3), float32(-3)}, []any{x.At(0), y.At(0)}, "the input stays the caller's")
	assert.True(t, finished.IsAvailable())
}

func TestAnErrorOrACancellationSkipsTheKernel(t *testing.T) {
	env := unaryEnvironment(t, func(*fallback.OpKernelContext) error { panic("the kernel ran") })
	results, finished := env.Run(t.Context(), floatKernel(t, env), async.Failed[*tensor.Tensor](status.Errorf(status.DataLoss, "upstream")))
	assert.ErrorIs(t, results[0].Err(), status.DataLoss)
	assert.ErrorIs(t, finished.Err(), status.DataLoss)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	results, _ = env.Run(ctx, floatKernel(t, env), async.Ready(scalarOne))
	assert.ErrorIs(t, results[0].Err(), status.Cancelled)
}

func TestAsyncOutputsAppearWhenDoneIsCalled(t *testing.T) {
	var finish func(error)
	env := asyncEnvironment(t, func(ctx *fallback.OpKernelContext, done func(error)) {
		ctx.SetOutput(0, ctx.Input(0))
		finish = done
	})
	results, _ := env.Run(t.Context(), floatKernel(t, env), async.Ready(scalarOne))
	assert.False(t, results[0].IsAvailable())
	finish(nil)
	finish(status.Errorf(status.Aborted, "a second call is ignored"))
	y, err := results[0].Get()
	require.NoError(t, err)
	assert.Same(t, scalarOne, y)
}

func TestAsyncPanicsBecomeTheNodesError(t *testing.T) {
	for _, compute := range []asyncFunc{
		func(*fallback.OpKernelContext, func(error)) { panic("oops") },
		func(ctx *fallback.OpKernelContext, done func(error)) {
			ctx.RunBlocking(done, func() error { panic("oops") })
		},
	} {
		env := asyncEnvironment(t, compute)
		results, _ := env.Run(t.Context(), floatKernel(t, env), async.Ready(scalarOne))
		_, err := results[0].Await(t.Context())
		require.ErrorAs(t, err, new(*hostctx.PanicError))
		assert.Equal(t, "node", status.From(err).Node)
	}
}

func TestBlockingWorkOnAClosedHostFails(t *testing.T) {
	env := asyncEnvironment(t, func(ctx *fallback.OpKernelContext, done func(error)) {
		ctx.RunBlocking(done, func() error { return passOn(ctx) })
	})
	kerneltest.Op(testOp, scalarOne).In(env).Expect(t, scalarOne)
	require.NoError(t, env.Host.Close())
	kerneltest.Op(testOp, scalarOne).In(env).ExpectError(t, status.FailedPrecondition, "closed")
}
