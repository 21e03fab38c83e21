package nnops

import (
	"math"
	"testing"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func matrixOf(rows int, values ...float32) *tensor.Tensor {
	return kerneltest.Tensor(values, rows, len(values)/rows)
}

func TestLayerNorm(t *testing.T) {
	x, gamma, beta := matrixOf(2, 1, 7, 10, 10), tensor.Vector[float32](5, 10), tensor.Vector[float32](0, 1)
	// The first row has variance 9, so its deviations of 3 are divided by 5.
	kerneltest.Op("_KfrtLayerNorm", x, gamma, beta).Attr("epsilon", 16.0).Expect(t, matrixOf(2, -3, 7, 0, 1))

	kerneltest.Op("_KfrtLayerNorm", x, tensor.Vector[float32](1), beta).Attr("epsilon", 1.0).ExpectError(t, status.InvalidArgument, "gamma")
	empty := kerneltest.Zeros(tensor.Float32, 0, 2)
	kerneltest.Op("_KfrtLayerNorm", empty, gamma, beta).Attr("epsilon", 1.0).Expect(t, empty)
}

// Pre-activations at which a sigmoid is 1, 1/2 and 0.
const opened, half, closed = 100, 0, -100

func tanh(x float64) float32 { return float32(math.Tanh(x)) }

func TestLSTMCell(t *testing.T) {
	gates := matrixOf(2,
		opened, closed, 0.5, opened,
		closed, half, 0.5, half)
	cell := tanh(0.5)
	kerneltest.Op("_KfrtLSTMCell", gates, matrixOf(2, 3, 4)).Expect(t, matrixOf(2, tanh(float64(cell)), tanh(2)/2), matrixOf(2, cell, 2))
	kerneltest.Op("_KfrtLSTMCell", gates, matrixOf(1, 3, 4)).ExpectError(t, status.InvalidArgument, "gates", "[1,8]")
}

func TestGRUCell(t *testing.T) {
	x := matrixOf(2,
		opened, half, 1,
		half, half, 1)
	recurrent := matrixOf(2,
		0, 0, 2,
		closed, 0, 2)
	kerneltest.Op("_KfrtGRUCell", x, recurrent, matrixOf(2, 3, 4)).Expect(t, matrixOf(2, 3, tanh(2)))
	kerneltest.Op("_KfrtGRUCell", x, matrixOf(2, 0, 0), matrixOf(2, 3, 4)).ExpectError(t, status.InvalidArgument, "recurrent")
}
