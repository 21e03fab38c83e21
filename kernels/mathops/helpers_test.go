package mathops

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/tensor"
)

func random(seed uint64, dims ...int) *tensor.Tensor {
	return kerneltest.Random[float32](seed, dims...)
}

// reference applies f to float32 tensors the slow way, with NumPy's broadcasting.
func reference(t *testing.T, f func(values []float64) float64, inputs ...*tensor.Tensor) *tensor.Tensor {
	var shape tensor.Shape
	for _, input := range inputs {
		for len(shape) < input.Rank() {
			shape = append(tensor.Shape{1}, shape...)
		}
		for axis := 1; axis <= input.Rank(); axis++ {
			if input.Dim(-axis) != 1 {
				shape[len(shape)-axis] = input.Dim(-axis)
			}
		}
	}
	out, err := tensor.New(tensor.Float32, shape...)
	require.NoError(t, err)
	values := make([]float64, len(inputs))
	for position := range out.Len() {
		for i, input := range inputs {
			offset, stride, rest := 0, 1, position
			for axis := 1; axis <= input.Rank(); axis++ {
				offset += rest % out.Dim(-axis) % input.Dim(-axis) * stride
				stride *= input.Dim(-axis)
				rest /= out.Dim(-axis)
			}
			values[i] = float64(tensor.Flat[float32](input)[offset])
		}
		tensor.Flat[float32](out)[position] = float32(f(values))
	}
	return out
}
