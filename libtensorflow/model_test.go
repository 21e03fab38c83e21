//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/libtensorflow"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const exoticModel = "testdata/exotic"

var exoticOps = []string{"DecodeJSONExample", "DecodeProtoV2", "IsotonicRegression"}

func withTensorFlow(t *testing.T) kfrt.Option {
	tf, err := libtensorflow.Open(libraryPath(t), libtensorflow.Options{Allow: []string{"DecodeProtoV2"}})
	require.NoError(t, err)
	return kfrt.WithKernels(fallback.WithForeignRuntime(tf, nil, nil))
}

func TestAModelIsRefusedWithItsMissingOps(t *testing.T) {
	_, err := kfrt.Load(exoticModel)
	require.ErrorIs(t, err, status.NotFound)
	for _, op := range exoticOps {
		require.ErrorContains(t, err, op)
	}
}

func TestInspectSaysWhatFallsBack(t *testing.T) {
	description, err := kfrt.Inspect(exoticModel, withTensorFlow(t))
	require.NoError(t, err)
	require.Empty(t, description.Signatures[0].Missing)
	require.Equal(t, exoticOps, slices.Sorted(maps.Keys(description.Signatures[0].Foreign)))
}

func TestAModelRunsWithTensorFlow(t *testing.T) {
	for threads := 1; threads <= 2; threads++ {
		model, err := kfrt.Load(exoticModel, withTensorFlow(t), kfrt.WithThreads(threads))
		require.NoError(t, err)
		defer model.Close()
		x := tensor.Vector[float32](3, 1, 2)

		_, err = model.Run(t.Context(), kfrt.Inputs{"x": x, "json": tensor.Scalar("{")})
		require.ErrorIs(t, err, status.InvalidArgument)
		require.ErrorContains(t, err, `node "example"`)

		out, err := model.Run(t.Context(), kfrt.Inputs{"x": x, "json": tensor.Scalar(`{"features": {}}`)})
		require.NoError(t, err)
		require.Equal(t, []float32{3, 1.5, 1.5}, tensor.Flat[float32](out["fit"]))
		require.Equal(t, []float32{-3, -1.5, -1.5}, tensor.Flat[float32](out["negated"]))
		require.Equal(t, []int32{7}, tensor.Flat[int32](out["producer"]))
		require.Equal(t, []int32{3}, tensor.Flat[int32](out["consumer"]))
		require.Equal(t, []string{"\x0a\x00"}, tensor.Flat[string](out["example"]))
		require.False(t, out["fit"].IsScratch(), "the host gets Go memory")
	}
}

func TestForeignValuesPassThroughControlFlow(t *testing.T) {
	ops, kernels := fallback.WithForeignRuntime(tensorFlow(t), nil, nil)
	library := graph.NewLibrary(ops, graph.Limits{})
	function := func(name string, write func(b graph.Builder, x graph.Output) graph.Output) *graph.Function {
		b := graph.NewBuilder(name, library)
		b.Return("y", write(b, b.Arg("x", tensor.Float32)))
		f, err := b.Build()
		require.NoError(t, err)
		return f
	}
	// The loop drops a row each trip until none is left. Its variable and its predicate are foreign results.
	cond := function("Cond", func(b graph.Builder, x graph.Output) graph.Output {
		return b.Op("IsotonicRegression", x)
	})
	body := function("Body", func(b graph.Builder, x graph.Output) graph.Output {
		return b.Op("IsotonicRegression", b.Op("Slice", x, b.Const(tensor.Vector[int32](1, 0)), b.Const(tensor.Vector[int32](-1, 1))))
	})
	main := function("Main", func(b graph.Builder, x graph.Output) graph.Output {
		return b.With("_lower_using_switch_merge", true).While(cond, body, x).Output(0)
	})
	for _, pipeline := range []string{"", "lower-functional-ops"} {
		runtime, err := kfrt.NewRuntime(kfrt.WithKernels(ops, kernels), kfrt.WithPasses(pipeline))
		require.NoError(t, err)
		defer runtime.Close()
		require.NoError(t, runtime.CreateFunctionFromIR(main))
		rows, err := tensor.New(tensor.Float32, 3, 1)
		require.NoError(t, err)
		results, err := runtime.CallFunction(t.Context(), "Main", rows)
		require.NoError(t, err)
		require.Equal(t, tensor.Shape{0, 1}, results[0].Shape())
	}
}
