package engine_test

import (
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestWrongInputsAreToldWhatTheModelExpects(t *testing.T) {
	c := savedCase(t, "keras2_mlp")
	model := loadCase(t, c)
	signature, err := model.Signature("")
	require.NoError(t, err)
	input, right := signature.Inputs[0], c.Inputs(t)[signature.Inputs[0].Name]
	wrongType, err := tensor.New(tensor.Float64, right.Shape()...)
	require.NoError(t, err)
	for name, inputs := range map[string]engine.Inputs{
		"missing": {},
		"nil":     {input.Name: nil},
		"unknown": {input.Name: right, "extra": right},
		"dtype":   {input.Name: wrongType},
		"shape":   {input.Name: tensor.Scalar(float32(1))},
	} {
		_, err := model.Run(t.Context(), inputs)
		assert.ErrorIs(t, err, status.InvalidArgument, name)
		assert.ErrorContains(t, err, input.String(), name)
	}
	_, err = model.Run(t.Context(), c.Inputs(t), "nothing")
	assert.ErrorContains(t, err, signature.Outputs[0].String())
	_, err = model.RunSignature(t.Context(), "nothing", c.Inputs(t))
	assert.ErrorIs(t, err, status.NotFound)
	assert.ErrorContains(t, err, "serving_default")

	stats := model.Stats()
	assert.Equal(t, []int64{7, 7}, []int64{stats.Calls, stats.Errors})
	assert.Positive(t, stats.ConstantBytes)
	assert.Zero(t, stats.InFlight)
}

func TestBindingChoosesAndOrdersTensors(t *testing.T) {
	c := savedCase(t, "keras2_tabular")
	model, inputs := loadCase(t, c), c.Inputs(t)
	want, err := model.Run(t.Context(), inputs)
	require.NoError(t, err)

	var names []string
	var tensors []*tensor.Tensor
	for name, input := range inputs {
		names, tensors = append(names, name), append(tensors, input)
	}
	require.Greater(t, len(names), 1)
	callable, err := model.Bind("", names, c.Outputs[:1])
	require.NoError(t, err)
	assert.Equal(t, names[1], callable.Inputs()[1].Name)
	got, err := callable.Call(t.Context(), tensors...)
	require.NoError(t, err)
	assert.Equal(t, want[c.Outputs[0]].Bytes(), got[0].Bytes())

	_, err = callable.Call(t.Context(), tensors[1:]...)
	assert.ErrorIs(t, err, status.InvalidArgument)
	_, err = model.Bind("", names[1:], nil)
	assert.ErrorContains(t, err, "is missing")
	_, err = model.Bind("", append(names, names[0]), nil)
	assert.ErrorContains(t, err, "named twice")
}

func TestAnyTensorOfAGraphDefCanBeFedOrFetched(t *testing.T) {
	model, _ := loadFormula(t, func(b graph.Builder, x graph.Output) graph.Output {
		return b.Op("Square", b.Named("middle").Op("Neg", x))
	})
	signature, err := model.Signature("")
	require.NoError(t, err)
	assert.Equal(t, engine.Signature{
		Inputs:  []engine.TensorInfo{{Name: "x:0", DType: tensor.Float32}},
		Outputs: []engine.TensorInfo{{Name: "y:0", DType: tensor.Float32}},
	}, signature)

	three := tensor.Scalar(float32(3))
	out, err := model.Run(t.Context(), engine.Inputs{"x": three}, "middle:0")
	require.NoError(t, err)
	assert.Equal(t, float32(-3), out["middle:0"].At(0))
	out, err = model.Run(t.Context(), engine.Inputs{"middle": three})
	require.NoError(t, err)
	assert.Equal(t, float32(9), out["y:0"].At(0))
	_, err = model.Run(t.Context(), engine.Inputs{"z": three})
	assert.ErrorContains(t, err, `the model's inputs are "x:0" float32`)
}

func TestMissingOpsAreAllListedBeforeAnythingRuns(t *testing.T) {
	files := formula(func(b graph.Builder, x graph.Output) graph.Output {
		return b.Op("AlsoAbsent", b.Op("Absent", b.Op("Neg", x)))
	}).files(t)
	path := filepath.Join(t.TempDir(), "model.pb")
	require.NoError(t, os.WriteFile(path, files["model.pb"].Data, 0o600))

	description, err := engine.Inspect(path)
	require.NoError(t, err)
	assert.Equal(t, []string{"Absent", "AlsoAbsent"}, description.Signatures[0].Missing)
	assert.Equal(t, 1, description.Signatures[0].Ops["Neg"])

	model, err := engine.Load(path)
	_, err = closeLater(t, model, err).Bind("", nil, nil)
	assert.ErrorIs(t, err, status.NotFound)
	assert.ErrorContains(t, err, `"Absent", "AlsoAbsent"`)

	c := savedCase(t, "keras2_mlp")
	_, err = engine.LoadFS(c.FS, c.Model, engine.WithKernels(nil, fallback.NewRegistry(nil)))
	assert.ErrorIs(t, err, status.NotFound)
	assert.ErrorContains(t, err, `"MatMul"`)
}

func TestTwinSignaturesShareOneProgram(t *testing.T) {
	model := loadCase(t, savedCase(t, "keras3_mlp"))
	before := model.Stats().ConstantBytes
	require.Len(t, model.Signatures(), 2)
	for _, signature := range model.Signatures() {
		_, err := model.Bind(signature.Name, nil, nil)
		require.NoError(t, err)
	}
	assert.Equal(t, before, model.Stats().ConstantBytes)
}

func TestExtractFreezesVariables(t *testing.T) {
	c := savedCase(t, "keras2_mlp")
	f, err := engine.Extract(unpack(t, c), "", nil, nil)
	require.NoError(t, err)
	rt := newRuntime(t)
	require.NoError(t, rt.CreateFunctionFromIR(f))
	c.Check(t, func(t *testing.T, c conformance.Case, inputs engine.Inputs) (engine.Outputs, error) {
		results, err := rt.CallFunction(t.Context(), f.Name, slices.Collect(maps.Values(inputs))...)
		require.NoError(t, err)
		return engine.Outputs{c.Outputs[0]: results[0]}, nil
	})
}

func TestAModelReadsOnlyItsFolderAndWhatTheHostAllows(t *testing.T) {
	files := formula(hooked).files(t)
	files["own.txt"] = &fstest.MapFile{Data: []byte("own")}
	read := func(name string, options ...engine.Option) (text []byte, err error) {
		model, err := engine.LoadFS(files, "model.pb", append(options, withHook(t, func(ctx *fallback.OpKernelContext) error {
			file, err := ctx.Open(name)
			if err == nil {
				defer file.Close()
				text, err = io.ReadAll(file)
			}
			return err
		}))...)
		_, err = closeLater(t, model, err).Run(t.Context(), engine.Inputs{"x": tensor.Scalar(float32(0))})
		return text, err
	}
	text, err := read("./own.txt")
	require.NoError(t, err)
	assert.Equal(t, "own", string(text))
	for _, name := range []string{"/data/words.txt", "../words.txt", "a/../../words.txt"} {
		_, err = read(name)
		assert.ErrorIs(t, err, status.PermissionDenied, name)
	}
	text, err = read("/data/words.txt", engine.WithFiles(fstest.MapFS{"data/words.txt": {Data: []byte("allowed")}}))
	require.NoError(t, err)
	assert.Equal(t, "allowed", string(text))
}

func TestWrongOptionsAreRefused(t *testing.T) {
	host, err := hostctx.New(hostctx.Options{Threads: 1})
	require.NoError(t, err)
	defer host.Close()
	for name, options := range map[string][]engine.Option{
		"threads":     {engine.WithThreads(-1)},
		"ISA":         {engine.WithISA("mmx")},
		"calls":       {engine.WithMaxCalls(-1)},
		"limit":       {engine.WithLimits(engine.Limits{Nodes: -1})},
		"depth":       {engine.WithLimits(engine.Limits{CallDepth: 1 << 30})},
		"shared host": {engine.WithHost(host), engine.WithThreads(2)},
	} {
		_, err := engine.LoadFS(formula(negate).files(t), "model.pb", options...)
		assert.ErrorIs(t, err, status.InvalidArgument, name)
	}
	_, err = engine.LoadFS(formula(negate).files(t), "model.pb", engine.WithPasses("no-such-pass"))
	assert.ErrorContains(t, err, "no-such-pass")
}

func TestLoadingCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	c := savedCase(t, "module_vocabulary_asset")
	_, err := engine.LoadFS(c.FS, c.Model, engine.WithLoadContext(ctx))
	assert.ErrorIs(t, err, status.Cancelled)
}

func TestLimits(t *testing.T) {
	fill := func(dims ...int64) formula {
		return func(b graph.Builder, x graph.Output) graph.Output {
			return b.Op("Fill", b.Const(tensor.Vector(dims...)), x)
		}
	}
	twoAtOnce := func(b graph.Builder, x graph.Output) graph.Output {
		both := b.Op("AddV2", b.Op("Hook", fill(1000)(b, x)), b.Op("Hook", fill(1000)(b, b.Op("Neg", x))))
		return b.Op("Sum", both, b.Const(tensor.Scalar(int32(0))))
	}
	calls := func(depth, width int) formula {
		f := formula(negate).function(t, "level")
		for range depth {
			callee := f
			f = formula(func(b graph.Builder, x graph.Output) graph.Output {
				for range width {
					x = b.Call(callee, x).Output(0)
				}
				return x
			}).function(t, callee.Name+"_")
		}
		return func(b graph.Builder, x graph.Output) graph.Output { return b.Call(f, x).Output(0) }
	}
	for name, c := range map[string]struct {
		model  formula
		limits engine.Limits
		option engine.Option
	}{
		"a tiny file with a huge tensor": {model: fill(1<<10, 1<<10, 1<<10)},
		"a tiny file with many calls":    {model: calls(40, 2)},
		"bytes per tensor":               {model: fill(1000), limits: engine.Limits{TensorBytes: 3999}},
		"bytes per call":                 {model: twoAtOnce, limits: engine.Limits{CallBytes: 6000}},
		"bytes of outputs":               {model: fill(1000), limits: engine.Limits{CallBytes: 3999}},
		"nodes":                          {model: twoAtOnce, limits: engine.Limits{Nodes: 5}},
		"inlining":                       {model: calls(3, 2), limits: engine.Limits{InlinedNodes: 10}},
		"call depth":                     {model: calls(5, 1), limits: engine.Limits{CallDepth: 4}, option: engine.WithoutOptimization()},
	} {
		options := []engine.Option{engine.WithLimits(c.limits), withHook(t, func(*fallback.OpKernelContext) error { return nil })}
		if c.option != nil {
			options = append(options, c.option)
		}
		model, err := engine.LoadFS(c.model.files(t), "model.pb", options...)
		if err == nil {
			_, err = closeLater(t, model, err).Run(t.Context(), engine.Inputs{"x": tensor.Scalar(float32(1))})
		}
		assert.ErrorIs(t, err, status.ResourceExhausted, name)
	}
}

func TestRecurringShapesAreSpecialised(t *testing.T) {
	ran := map[string]bool{}
	_, callable := loadFormula(t, func(b graph.Builder, x graph.Output) graph.Output {
		length := b.With("DstT", tensor.Float32).Op("Cast", b.Op("Shape", x))
		return b.Op("Mul", x, length)
	}, engine.WithTracer(func(e engine.TraceEvent) { ran[e.Op] = true }))
	readsShape := func(x ...float32) bool {
		clear(ran)
		require.Equal(t, float32(len(x))*x[0], call(t, callable, x...)[0])
		return ran["Shape"]
	}
	require.True(t, readsShape(1, 2))
	for readsShape(1, 2) { // The specialised program comes from the background.
		time.Sleep(time.Millisecond)
	}
	assert.True(t, readsShape(1, 2, 3))
	require.NoError(t, callable.Warm(t.Context(), tensor.Vector[float32](0, 0, 0)))
	assert.False(t, readsShape(1, 2, 3))
	assert.ErrorIs(t, callable.Warm(t.Context(), tensor.Scalar("text")), status.InvalidArgument)
}

func TestSpecialisingCanBeTurnedOff(t *testing.T) {
	shapesRead := 0
	_, callable := loadFormula(t, func(b graph.Builder, x graph.Output) graph.Output {
		return b.With("DstT", tensor.Float32).Op("Cast", b.Op("Shape", x))
	}, engine.WithoutSpecialization(), engine.WithTracer(func(e engine.TraceEvent) { shapesRead += strings.Count(e.Op, "Shape") }))
	require.NoError(t, callable.Warm(t.Context(), tensor.Vector[float32](0)))
	assert.Equal(t, []float32{1}, call(t, callable, 5))
	assert.Equal(t, 1, shapesRead)
}

func TestAVariableDoesNotKeepTheCallersMemory(t *testing.T) {
	rt := newRuntime(t)
	handle := func(b graph.Builder) graph.Output {
		return b.With("dtype", tensor.Float32).With("shape", tensor.PartialShape{}).With("shared_name", "v").Op("VarHandleOp")
	}
	require.NoError(t, rt.CreateFunctionFromIR(formula(func(b graph.Builder, x graph.Output) graph.Output {
		b.Effect(b.Node("AssignVariableOp", handle(b), x))
		return x
	}).function(t, "store")))
	require.NoError(t, rt.CreateFunctionFromIR(formula(func(b graph.Builder, _ graph.Output) graph.Output {
		return b.With("dtype", tensor.Float32).Op("ReadVariableOp", handle(b))
	}).function(t, "fetch")))

	plain := tensor.Vector(make([]float32, 1000)...)
	counted, err := rt.Execute(t.Context(), "Abs", nil, plain)
	require.NoError(t, err)
	for _, input := range []*tensor.Tensor{plain, counted[0]} {
		_, err := rt.CallFunction(t.Context(), "store", input)
		require.NoError(t, err)
		tensor.Flat[float32](input)[0] = 1
		stored, err := rt.CallFunction(t.Context(), "fetch", input)
		require.NoError(t, err)
		assert.Equal(t, float32(0), stored[0].At(0))
	}
}
