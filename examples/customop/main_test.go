package main

import (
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
	kerneltest.Op("SoftShrink", tensor.Vector(-3.0, 0.5, 2.0)).Attr("threshold", 1.0).
		Expect(t, tensor.Vector(-2.0, 0.0, 1.0))
	kerneltest.Op("SoftShrink", tensor.Vector[int32](1)).ExpectError(t, status.InvalidArgument, "int32")
	// Large enough to be cut among threads. Run checks that every setting gives the same answer.
	kerneltest.Op("SoftShrink", kerneltest.Random[float32](1, 100, 200)).Run(t)
}

func BenchmarkSoftShrink(b *testing.B) {
	kerneltest.Op("SoftShrink", kerneltest.Random[float32](1, 1<<16)).Benchmark(b)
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
