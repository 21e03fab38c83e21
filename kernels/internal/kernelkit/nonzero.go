package kernelkit

import "github.com/kfrt/kfrt/tensor"

// AppendNonZero appends the flat index of each number or boolean in t that is not zero. NaN is not zero.
func AppendNonZero(indices []int, t *tensor.Tensor) []int {
	switch dtype := t.DType(); {
	case dtype == tensor.Float32:
		return appendNonZero(indices, tensor.Flat[float32](t))
	case dtype == tensor.Float64:
		return appendNonZero(indices, tensor.Flat[float64](t))
	case dtype == tensor.Complex64:
		return appendNonZero(indices, tensor.Flat[complex64](t))
	case dtype == tensor.Complex128:
		return appendNonZero(indices, tensor.Flat[complex128](t))
	case dtype.IsFloat():
		for i, half := range tensor.Flat[uint16](t) {
			if half<<1 != 0 { // either sign of zero is zero
				indices = append(indices, i)
			}
		}
		return indices
	case dtype.Size() == 1:
		return appendNonZero(indices, tensor.Flat[uint8](t))
	case dtype.Size() == 2:
		return appendNonZero(indices, tensor.Flat[uint16](t))
	case dtype.Size() == 4:
		return appendNonZero(indices, tensor.Flat[uint32](t))
	default:
		return appendNonZero(indices, tensor.Flat[uint64](t))
	}
}

func appendNonZero[T tensor.Number](indices []int, values []T) []int {
	for i, value := range values {
		if value != 0 {
			indices = append(indices, i)
		}
	}
	return indices
}
