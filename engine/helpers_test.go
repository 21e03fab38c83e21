package engine_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	_ "github.com/kfrt/kfrt/kernels"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testOps holds Hook, which passes its input on, and Absent and AlsoAbsent, which have no kernels.
var testOps = func() *opmeta.Registry {
	ops := opmeta.NewRegistry(opmeta.Default())
	for _, op := range []string{"Hook", "Absent", "AlsoAbsent"} {
		if err := ops.Register(opmeta.Op(op).Input("x: float").Output("y: float").Stateful()); err != nil {
			panic(err)
		}
	}
	return ops
}()

// withHook gives Hook a kernel that calls hook.
func withHook(t testing.TB, hook func(ctx *fallback.OpKernelContext) error) engine.Option {
	kernels := fallback.NewRegistry(fallback.Default())
	require.NoError(t, kernels.Register("Hook", fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error {
		ctx.SetOutput(0, ctx.Input(0))
		return hook(ctx)
	})))
	return engine.WithKernels(testOps, kernels)
}

// formula computes y from x, both float32.
type formula func(b graph.Builder, x graph.Output) graph.Output

func negate(b graph.Builder, x graph.Output) graph.Output { return b.Op("Neg", x) }
func hooked(b graph.Builder, x graph.Output) graph.Output { return b.Op("Hook", x) }

func number(b graph.Builder, value float32) graph.Output { return b.Const(tensor.Scalar(value)) }

func (compute formula) function(t testing.TB, name string) *graph.Function {
	b := graph.NewBuilder(name, graph.NewLibrary(testOps, graph.Limits{}))
	b.Return("y", compute(b, b.Arg("x", tensor.Float32)))
	f, err := b.Build()
	require.NoError(t, err)
	return f
}

// files holds the formula as the GraphDef model.pb.
func (compute formula) files(t testing.TB) fstest.MapFS {
	def, err := compute.function(t, "main").GraphDef()
	require.NoError(t, err)
	data, err := proto.Marshal(def)
	require.NoError(t, err)
	return fstest.MapFS{"model.pb": {Data: data}}
}

func closeLater(t testing.TB, model *engine.Model, err error) *engine.Model {
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, model.Close()) })
	return model
}

func loadFormula(t testing.TB, compute formula, options ...engine.Option) (*engine.Model, *engine.Callable) {
	model, err := engine.LoadFS(compute.files(t), "model.pb", options...)
	closeLater(t, model, err)
	callable, err := model.Bind("", []string{"x"}, []string{"y"})
	require.NoError(t, err)
	return model, callable
}

func call(t testing.TB, callable *engine.Callable, x ...float32) []float32 {
	outputs, err := callable.Call(t.Context(), tensor.Vector(x...))
	require.NoError(t, err)
	return tensor.Flat[float32](outputs[0])
}

// savedCase returns the first case of a suite of SavedModels.
func savedCase(t testing.TB, suite string) conformance.Case {
	return conformance.Read(t, filepath.Join(conformance.Folder("saved"), suite+".zip"))[0]
}

func loadCase(t testing.TB, c conformance.Case, options ...engine.Option) *engine.Model {
	model, err := engine.LoadFS(c.FS, c.Model, options...)
	return closeLater(t, model, err)
}

// unpack returns the path of a case's model on disk.
func unpack(t testing.TB, c conformance.Case) string {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, c.FS))
	return filepath.Join(folder, c.Model)
}

// liveHeap collects twice, because that is what empties a sync.Pool.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func orderedInputs(t testing.TB, c conformance.Case, callable *engine.Callable) (ordered []*tensor.Tensor) {
	inputs := c.Inputs(t)
	for _, input := range callable.Inputs() {
		ordered = append(ordered, inputs[input.Name])
	}
	return ordered
}

func newRuntime(t testing.TB, options ...engine.Option) *engine.Runtime {
	rt, err := engine.NewRuntime(options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, rt.Close()) })
	return rt
}
