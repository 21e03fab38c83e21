package main

import (
	"math"
	"slices"
	"testing"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// gatedLayer returns a runtime whose function Layer is a gated dense layer of built-in ops.
func gatedLayer(t testing.TB, depth, columns int, options ...kfrt.Option) *kfrt.Runtime {
	b := graph.NewBuilder("Layer", nil)
	x := b.Arg("x", tensor.Float32)
	dense := func(seed uint64) graph.Output {
		product := b.Op("MatMul", x, b.Const(kerneltest.Random[float32](seed, depth, columns)))
		return b.Op("BiasAdd", product, b.Const(kerneltest.Random[float32](seed, columns)))
	}
	b.Return("y", b.Op("Mul", dense(1), b.Op("Sigmoid", dense(2))))
	f, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	runtime, err := kfrt.NewRuntime(options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { runtime.Close() })
	if err := runtime.CreateFunctionFromIR(f); err != nil {
		t.Fatal(err)
	}
	return runtime
}

func call(t testing.TB, layer *kfrt.Runtime, x *tensor.Tensor) *tensor.Tensor {
	results, err := layer.CallFunction(t.Context(), "Layer", x)
	if err != nil {
		t.Fatal(err)
	}
	return results[0]
}

// fusing runs fuse-gates once the layer has been inlined and its constants folded.
var fusing = kfrt.WithPasses("optimize,fuse-gates")

func TestGatedDenseEqualsItsGraph(t *testing.T) {
	var ran []string
	tracer := kfrt.WithTracer(func(event kfrt.TraceEvent) { ran = append(ran, event.Op) })
	x := kerneltest.Random[float32](3, 7, 20)
	got := tensor.Flat[float32](call(t, gatedLayer(t, 20, 33, fusing, tracer), x))
	want := tensor.Flat[float32](call(t, gatedLayer(t, 20, 33), x))
	if !slices.Equal(ran, []string{"GatedDense"}) {
		t.Errorf("the ops that ran are %q", ran)
	}
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestGatedDenseChecksShapes(t *testing.T) {
	random := func(dims ...int) *tensor.Tensor { return kerneltest.Random[float32](1, dims...) }
	kerneltest.Op("GatedDense", random(2, 50, 4), random(4, 3), random(3), random(4, 3), random(3)).Run(t)
	kerneltest.Op("GatedDense", random(2, 5), random(4, 3), random(3), random(4, 3), random(3)).ExpectError(t, status.InvalidArgument)
	kerneltest.Op("GatedDense", random(2, 4), random(4, 3), random(3), random(4, 1), random(1)).ExpectError(t, status.InvalidArgument)
}

func BenchmarkGatedDense(b *testing.B) {
	const rows, depth, columns = 128, 384, 1536
	x := kerneltest.Random[float32](3, rows, depth)
	run := func(name string, options ...kfrt.Option) {
		b.Run(name, func(b *testing.B) {
			layer := gatedLayer(b, depth, columns, options...)
			call(b, layer, x).Release()
			for b.Loop() {
				call(b, layer, x).Release()
			}
		})
	}
	run("toolkit", fusing)
	run("built-in")
}
