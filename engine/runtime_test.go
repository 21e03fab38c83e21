package engine_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

func callFunction(t *testing.T, rt *engine.Runtime, name string, x float32) any {
	results, err := rt.CallFunction(t.Context(), name, tensor.Scalar(x))
	require.NoError(t, err)
	return results[0].At(0)
}

func timesTen(b graph.Builder, x graph.Output) graph.Output { return b.Op("Mul", x, number(b, 10)) }

// defineOuter adds outer(x) = inner(first(x)), with inner(x) = -x.
func defineOuter(t *testing.T, rt *engine.Runtime, first formula) {
	inner := formula(negate).function(t, "inner")
	outer := formula(func(b graph.Builder, x graph.Output) graph.Output { return b.Call(inner, first(b, x)).Output(0) })
	require.NoError(t, rt.CreateFunctionFromIR(outer.function(t, "outer")))
}

func TestAReplacedFunctionReachesItsCallersButNotCallsInFlight(t *testing.T) {
	entered, release := make(chan struct{}, 2), make(chan struct{})
	rt := newRuntime(t, withHook(t, func(*fallback.OpKernelContext) error {
		entered <- struct{}{}
		<-release
		return nil
	}))
	defineOuter(t, rt, hooked)
	inFlight := rt.CallFunctionAsync(t.Context(), "outer", async.Ready(tensor.Scalar(float32(2))))
	<-entered
	require.NoError(t, rt.CreateFunctionFromIR(formula(timesTen).function(t, "inner")))
	close(release)

	old, err := inFlight.Await(t.Context())
	require.NoError(t, err)
	assert.Equal(t, float32(-2), old[0].At(0))
	assert.Equal(t, float32(20), callFunction(t, rt, "outer", 2))
}

func TestFunctionsChangeSafelyWhileTheyAreCalled(t *testing.T) {
	rt := newRuntime(t)
	defineOuter(t, rt, negate)
	versions := []*graph.Function{formula(negate).function(t, "inner"), formula(timesTen).function(t, "inner")}
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 50 {
				results, err := rt.CallFunction(t.Context(), "outer", tensor.Scalar(float32(1)))
				if assert.NoError(t, err) {
					assert.Contains(t, []any{float32(1), float32(-10)}, results[0].At(0))
				}
			}
		})
	}
	for i := range 50 {
		require.NoError(t, rt.CreateFunctionFromIR(versions[i%2]))
		assert.Equal(t, []any{float32(1), float32(-10)}[i%2], callFunction(t, rt, "outer", 1))
	}
	callers.Wait()
}

func TestPolymorphicFunctions(t *testing.T) {
	def := new(tfpb.FunctionDef)
	require.NoError(t, prototext.Unmarshal([]byte(`
		signature {
			name: "Leaky"
			input_arg { name: "x" type_attr: "T" }
			output_arg { name: "y" type_attr: "T" }
			attr { name: "T" type: "type" }
			attr { name: "slope" type: "float" default_value { f: 0.5 } }
		}
		node_def {
			name: "leak" op: "LeakyRelu" input: "x"
			attr { key: "T" value { placeholder: "T" } }
			attr { key: "alpha" value { placeholder: "slope" } }
		}
		ret { key: "y" value: "leak:activations:0" }`), def))
	rt := newRuntime(t)
	require.NoError(t, rt.CreateFunction(def))
	stored, err := rt.GetFunctionProto("Leaky")
	require.NoError(t, err)
	assert.True(t, proto.Equal(def, stored))
	def.Reset()
	stored.Reset()

	assert.Equal(t, float32(-2), callFunction(t, rt, "Leaky", -4))
	results, err := rt.Execute(t.Context(), "Leaky", opmeta.Attrs{"slope": opmeta.Value(float32(0.25))}, tensor.Scalar(-4.0))
	require.NoError(t, err)
	assert.Equal(t, -1.0, results[0].At(0))
}

func TestRuntimeErrors(t *testing.T) {
	rt, x := newRuntime(t), tensor.Scalar(float32(1))
	defineOuter(t, rt, negate)
	_, err := rt.GetFunctionProto("nothing")
	assert.ErrorIs(t, err, status.InvalidArgument)
	assert.ErrorIs(t, rt.TransformFunction("nothing", "inline"), status.InvalidArgument)
	assert.ErrorIs(t, rt.CreateFunction(nil), status.InvalidArgument)
	assert.ErrorIs(t, rt.CreateFunctionFromIR(nil), status.InvalidArgument)
	_, err = rt.CallFunction(t.Context(), "nothing", x)
	assert.ErrorIs(t, err, status.NotFound)
	for _, args := range [][]*tensor.Tensor{{}, {nil}, {x, x}, {tensor.Scalar("text")}} {
		_, err = rt.CallFunction(t.Context(), "outer", args...)
		assert.ErrorIs(t, err, status.InvalidArgument)
	}
	require.NoError(t, rt.Close())
	_, err = rt.CallFunction(t.Context(), "outer", x)
	assert.ErrorIs(t, err, status.FailedPrecondition)
}

func TestTransformFunction(t *testing.T) {
	extra, registry := formula(timesTen).function(t, "extra"), passes.NewRegistry(passes.Default())
	require.NoError(t, registry.Register(passes.Pass{Name: "add-extra", Run: func(_ *passes.Context, f *graph.Function) error {
		return f.Library().Add(extra)
	}}))
	require.NoError(t, registry.Register(passes.Pass{Name: "fail", Run: func(*passes.Context, *graph.Function) error { return status.Aborted }}))
	rt := newRuntime(t, engine.WithPassRegistry(registry))
	defineOuter(t, rt, timesTen)
	before, err := rt.GetFunctionProto("outer")
	require.NoError(t, err)

	assert.ErrorContains(t, rt.TransformFunction("outer", "inline,unheard-of"), "locating pipeline")
	err = rt.TransformFunction("outer", "inline,add-extra,fail")
	assert.ErrorContains(t, err, "running pipeline")
	assert.ErrorContains(t, err, `pass "fail"`)
	after, err := rt.GetFunctionProto("outer")
	require.NoError(t, err)
	assert.True(t, proto.Equal(before, after))
	_, err = rt.GetFunctionProto("extra")
	assert.Error(t, err)

	require.NoError(t, rt.TransformFunction("outer", "inline,add-extra"))
	after, err = rt.GetFunctionProto("outer")
	require.NoError(t, err)
	assert.Contains(t, prototext.Format(after), `"Neg"`)
	assert.Equal(t, float32(-20), callFunction(t, rt, "outer", 2))
	assert.Equal(t, float32(20), callFunction(t, rt, "extra", 2))
}

func TestExecuteRunsOneOp(t *testing.T) {
	rt := newRuntime(t)
	results, err := rt.Execute(t.Context(), "Split", opmeta.Attrs{"num_split": opmeta.Value(2)},
		tensor.Scalar(int32(0)), tensor.Vector[int64](1, 2, 3, 4))
	require.NoError(t, err)
	require.Len(t, results, 2)
	assert.Equal(t, []int64{3, 4}, tensor.Flat[int64](results[1]))

	_, err = rt.Execute(t.Context(), "AddV2", nil, tensor.Vector[int32](1, 2), tensor.Vector[int32](1, 2, 3))
	assert.ErrorIs(t, err, status.InvalidArgument)
	assert.Equal(t, "AddV2", status.From(err).Op)
}

func TestListsReferToTensorsOnlyIfTheyStayInTheCall(t *testing.T) {
	var addresses []*float32
	rt := newRuntime(t, withHook(t, func(ctx *fallback.OpKernelContext) error {
		addresses = append(addresses, &tensor.Flat[float32](ctx.Input(0))[0])
		return nil
	}))
	anyShape, zero := tensor.Scalar(int32(-1)), tensor.Scalar(int32(0))
	list := formula(func(b graph.Builder, x graph.Output) graph.Output {
		return b.Op("TensorListFromTensor", b.Op("Hook", b.Op("Neg", x)), b.Const(anyShape))
	})
	first := formula(func(b graph.Builder, x graph.Output) graph.Output {
		return b.Op("Hook", b.With("element_dtype", tensor.Float32).Op("TensorListGetItem", list(b, x), b.Const(zero), b.Const(anyShape)))
	})
	require.NoError(t, rt.CreateFunctionFromIR(list.function(t, "list")))
	require.NoError(t, rt.CreateFunctionFromIR(first.function(t, "first")))
	run := func(function string, x float32) *tensor.Tensor {
		results, err := rt.CallFunction(t.Context(), function, tensor.Vector(append([]float32{x}, make([]float32, 999)...)...))
		require.NoError(t, err)
		return results[0]
	}

	assert.Equal(t, float32(-1), run("first", 1).At(0))
	assert.Same(t, addresses[0], addresses[1])

	escaped := run("list", 2)
	run("first", 3)
	item, err := rt.Execute(t.Context(), "TensorListGetItem", opmeta.Attrs{"element_dtype": opmeta.Value(tensor.Float32)}, escaped, zero, anyShape)
	require.NoError(t, err)
	assert.Equal(t, float32(-2), item[0].At(0))
}
