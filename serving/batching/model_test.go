package batching_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving/batching"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const digitsModel = "../../examples/digits/model"

func Example() {
	model, err := kfrt.Load(digitsModel)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	callable, _ := model.Bind("", nil, []string{"probabilities"})
	batcher, _ := batching.New(callable, batching.Options{})

	// Any number of goroutines may do this.
	image, _ := tensor.New(tensor.Float32, 1, 8, 8, 1)
	outputs, _ := batcher.Call(context.Background(), image)
	fmt.Println(outputs[0].Shape())
	// Output: [1,10]
}

// Callers overwrite their input as soon as a call returns, so the race detector sees any later read of it.
func TestConcurrentCallersOfAModelGetTheirOwnAnswers(t *testing.T) {
	model, err := kfrt.Load(digitsModel)
	require.NoError(t, err)
	defer model.Close()
	callable, err := model.Bind("", nil, []string{"probabilities"})
	require.NoError(t, err)
	var joinedRows atomic.Int64
	batcher, err := batching.New(callable, batching.Options{Concurrency: 1, OnRun: func(rows int, _ time.Duration) {
		joinedRows.Add(int64(rows - 1))
	}})
	require.NoError(t, err)

	var callers sync.WaitGroup
	for seed := range uint64(16) {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			image, _ := tensor.New(tensor.Float32, 1, 8, 8, 1)
			for i := range 50 {
				tensor.Flat[float32](image)[random.IntN(64)] = 255 * random.Float32()
				want, _ := callable.Call(t.Context(), image)
				patience := time.Hour
				if i%4 == 0 {
					patience = time.Duration(random.IntN(500)) * time.Microsecond
				}
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				got, err := batcher.Call(ctx, image)
				cancel()
				if patience < time.Hour && err != nil {
					assert.ErrorIs(t, err, status.DeadlineExceeded)
				} else if assert.NoError(t, err) {
					assert.InDeltaSlice(t, tensor.Flat[float32](want[0]), tensor.Flat[float32](got[0]), 1e-4)
				}
			}
		})
	}
	callers.Wait()
	assert.Positive(t, joinedRows.Load())
}
