package kerneltest

import (
	"math/rand/v2"

	"github.com/kfrt/kfrt/tensor"
)

// Tensor is [tensor.FromSlice] for tests: it panics if the values do not fit the dimensions.
func Tensor[T any](values []T, dims ...int) *tensor.Tensor {
	return must(tensor.FromSlice(values, dims...))
}

// Zeros returns a tensor of zeros or empty strings. With no dims it is a scalar.
func Zeros(dtype tensor.DType, dims ...int) *tensor.Tensor { return must(tensor.New(dtype, dims...)) }

// Random returns a tensor of floats spread evenly from -1 up to 1, which depend only on the seed. With no
// dims it is a scalar.
func Random[T tensor.Float](seed uint64, dims ...int) *tensor.Tensor {
	t := Zeros(tensor.DTypeOf[T](), dims...)
	source := rand.New(rand.NewPCG(seed, 0))
	values := tensor.Flat[T](t)
	for i := range values {
		values[i] = T(2*source.Float64() - 1)
	}
	return t
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
