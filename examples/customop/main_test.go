package main

import (
	"fmt"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func Example() {
	main()
	// Output: float32[4]{-1.5, 0, 0, 2.5}
}

func TestSoftShrink(t *testing.T) {
	kerneltest.Op("SoftShrink", tensor.Vector[float32](-3, 0.5, 2)).Attr("threshold", 1.0).
		Expect(t, tensor.Vector[float32](-2, 0, 1))
	kerneltest.Op("SoftShrink", tensor.Vector[int32](1)).ExpectError(t, status.InvalidArgument, "int32")
	// Large enough to be cut among threads. Run checks that every setting gives the same answer.
	kerneltest.Op("SoftShrink", kerneltest.Random[float32](1, 100, 200)).Run(t)
}

func BenchmarkSoftShrink(b *testing.B) {
	for _, size := range []int{1 << 16, 1 << 20, 1 << 23} {
		for _, op := range []string{"SoftShrink", "Relu6"} {
			b.Run(fmt.Sprint(op, "/", size), kerneltest.Op(op, kerneltest.Random[float32](1, size)).Benchmark)
		}
	}
}

func TestSquaredProduct(t *testing.T) {
	x, _ := tensor.FromSlice([]float32{1, 2}, 1, 2)
	w, _ := tensor.FromSlice([]float32{1, 0, 1, 2}, 2, 2)
	want, _ := tensor.FromSlice([]float32{9, 16}, 1, 2)
	kerneltest.Op("SquaredProduct", x, w).Expect(t, want)
	kerneltest.Op("SquaredProduct", x, w).Constant(1).Expect(t, want)
}

func TestMish(t *testing.T) {
	out, err := kfrt.DefaultRuntime().Execute(t.Context(), "Mish", nil, tensor.Vector[float32](0, 30))
	if err != nil || !slices.Equal(tensor.Flat[float32](out[0]), []float32{0, 30}) {
		t.Fatalf("got %v, %v", out, err)
	}
}

func TestFileSize(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	env.Open = fstest.MapFS{"note": {Data: []byte("abc")}}.Open
	kerneltest.Op("FileSize", tensor.Scalar("note")).In(env).Expect(t, tensor.Scalar[int64](3))
	kerneltest.Op("FileSize", tensor.Scalar("other")).In(env).ExpectError(t, status.NotFound)
}

func TestIdleShrinkDoesNotRun(t *testing.T) {
	var ran []string
	_, err := denoise(tensor.Scalar[float32](1), kfrt.WithTracer(func(event kfrt.TraceEvent) { ran = append(ran, event.Node) }))
	if err != nil || !slices.Equal(ran, []string{"denoised"}) {
		t.Fatalf("the nodes that ran are %q, and the error is %v", ran, err)
	}
}
