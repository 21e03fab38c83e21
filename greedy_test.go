package kfrt_test

import (
	"context"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// The graphs are small, and ask for much memory or time. That they end soon is a matter for the test's own timeout.
func TestGreedyGraphsEndWithinTheLimits(t *testing.T) {
	const mostHeapBytes = 256 << 20
	paths, err := filepath.Glob("testdata/greedy/*.pb")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".pb")
		t.Run(name, func(t *testing.T) {
			for _, options := range [][]kfrt.Option{nil, {kfrt.WithoutOptimization()}} {
				patience := 200 * time.Millisecond
				if !slices.Contains([]string{"lrn", "nested_ifs", "prime_fft", "slow_fold"}, name) {
					patience = time.Hour // Only a limit can end the others.
				}
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				peak := watchHeap()
				err := runGreedy(ctx, path, options)
				cancel()
				assert.Less(t, peak(), uint64(mostHeapBytes))
				assert.NotEqual(t, status.Internal, status.CodeOf(err), "%v", err)
				if patience == time.Hour {
					assert.ErrorIs(t, err, status.ResourceExhausted)
				}
			}
		})
	}
}

func TestNestedBranchesThatShareAFunctionCompile(t *testing.T) {
	require.NoError(t, runGreedy(t.Context(), "testdata/greedy/nested_ifs.pb", nil))
}

func runGreedy(ctx context.Context, path string, options []kfrt.Option) error {
	limits := kfrt.Limits{TensorBytes: 16 << 20, CallBytes: 64 << 20, ExpandedBytes: 16 << 20, FoldedBytes: 16 << 20}
	model, err := kfrt.Load(path, append(options, kfrt.WithThreads(1), kfrt.WithLimits(limits), kfrt.WithLoadContext(ctx))...)
	if err != nil {
		return err
	}
	defer model.Close()
	inputs := kfrt.Inputs{}
	if strings.Contains(path, "nested_ifs") {
		inputs["x"], _ = tensor.New(tensor.Float32, 1, 2, 2, 4)
	}
	_, err = model.Run(ctx, inputs, "out")
	return err
}

// watchHeap returns a function that tells by how much the live heap has grown at most since now.
func watchHeap() (peak func() uint64) {
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before := live()
	stop, result := make(chan struct{}), make(chan uint64)
	go func() {
		highest := before
		for ticks := time.Tick(time.Millisecond); ; highest = max(highest, live()) {
			select {
			case <-ticks:
			case <-stop:
				result <- highest - before
				return
			}
		}
	}()
	return func() uint64 {
		close(stop)
		return <-result
	}
}
