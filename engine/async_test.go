package engine_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestModelsChainWithNoGoroutineWaiting(t *testing.T) {
	_, first := loadFormula(t, func(b graph.Builder, x graph.Output) graph.Output { return b.Op("Square", x) }, engine.WithThreads(1))
	_, second := loadFormula(t, negate, engine.WithThreads(1))
	input := async.New[*tensor.Tensor]()
	output := second.CallAsync(t.Context(), first.CallAsync(t.Context(), input)...)[0]
	assert.False(t, output.IsAvailable())
	goleak.VerifyNone(t)

	input.Set(tensor.Scalar(float32(3)))
	result, err := output.Await(t.Context())
	require.NoError(t, err)
	assert.Equal(t, float32(-9), result.At(0))
}

func TestFailuresBecomeTheOutputs(t *testing.T) {
	model, callable := loadFormula(t, negate)
	failureOf := func(ctx context.Context, input async.Value[*tensor.Tensor]) error {
		_, err := callable.CallAsync(ctx, input)[0].Await(t.Context())
		return err
	}
	assert.ErrorIs(t, failureOf(t.Context(), async.Failed[*tensor.Tensor](status.DataLoss)), status.DataLoss)
	assert.ErrorIs(t, failureOf(t.Context(), async.Ready(tensor.Scalar("text"))), status.InvalidArgument)
	assert.ErrorIs(t, failureOf(t.Context(), async.Value[*tensor.Tensor]{}), status.InvalidArgument)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	late := async.New[*tensor.Tensor]()
	assert.ErrorIs(t, failureOf(ctx, late), status.Cancelled)
	late.Set(tensor.Scalar(float32(1)))

	started := callable.CallAsync(t.Context(), late)[0]
	require.NoError(t, model.Close())
	_, err := started.Await(t.Context())
	assert.NoError(t, err, "Close lets a call finish whose inputs were available")
	assert.ErrorIs(t, failureOf(t.Context(), late), status.FailedPrecondition)
}
