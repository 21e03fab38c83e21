package nnops

import (
	"fmt"
	"math"
	"testing"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/tensor"
)

func TestSoftmaxOfManyShortRows(t *testing.T) {
	const rows = 2*shortBlockRows + 3
	for _, cols := range []int{1, 2, 5, 17, maxShortRow, maxShortRow + 1} {
		logits, want := kerneltest.Random[float32](1, rows, cols), kerneltest.Zeros(tensor.Float32, rows, cols)
		x, y := tensor.Flat[float32](logits), tensor.Flat[float32](want)
		x[0], x[cols], x[2*cols], x[3*cols] = float32(math.NaN()), float32(math.Inf(-1)), float32(math.Inf(1)), 500
		for i := range y {
			total := 0.0
			for _, other := range x[i-i%cols:][:cols] {
				total += math.Exp(float64(other))
			}
			if y[i] = float32(math.Exp(float64(x[i])) / total); math.IsInf(total, 1) {
				y[i] = float32(math.NaN())
			}
		}
		kerneltest.Op("Softmax", logits).Within(1e-5, 1e-9).Expect(t, want)
	}
}

func BenchmarkSoftmaxByWidth(b *testing.B) {
	for _, cols := range []int{2, 5, 12, 16, 21, maxShortRow + 1, 32, 91} {
		b.Run(fmt.Sprint(cols), kerneltest.Op("Softmax", kerneltest.Random[float32](1, 4096, cols)).Benchmark)
	}
}
