package mathops

import (
	"math"

	"github.com/kfrt/kfrt/tensor"
)

func fractionBits(dtype tensor.DType) int {
	switch dtype {
	case tensor.BFloat16:
		return 7
	case tensor.Float16:
		return 10
	case tensor.Float32, tensor.Complex64:
		return 23
	case tensor.Float64, tensor.Complex128:
		return 52
	default:
		return 0
	}
}

// truncationStep returns a step that clears the bits which a cast would round, if there are any.
func truncationStep(from, to tensor.DType) (castStep, bool) {
	kept := fractionBits(to)
	// TensorFlow truncates to bfloat16 only from float32.
	if kept == 0 || kept >= fractionBits(from) || to == tensor.BFloat16 && from != tensor.Float32 {
		return castStep{}, false
	}
	mask := ^uint64(0) << (fractionBits(tensor.Float64) - kept)
	switch from {
	case tensor.Float32:
		return newStep(from, loopCost, truncateReals[float32](mask)), true
	case tensor.Float64:
		return newStep(from, loopCost, truncateReals[float64](mask)), true
	case tensor.Complex64:
		return newStep(from, loopCost, truncateParts[complex64](mask)), true
	default:
		return newStep(from, loopCost, truncateParts[complex128](mask)), true
	}
}

func truncateReals[T tensor.Float](mask uint64) func(dst, src []T) {
	return func(dst, src []T) {
		for i, v := range src {
			dst[i] = T(maskBits(float64(v), mask))
		}
	}
}

func truncateParts[T tensor.Complex](mask uint64) func(dst, src []T) {
	return func(dst, src []T) {
		for i, v := range src {
			dst[i] = T(complex(maskBits(real(complex128(v)), mask), maskBits(imag(complex128(v)), mask)))
		}
	}
}

func maskBits(v float64, mask uint64) float64 {
	if math.IsNaN(v) { // masking could make it an infinity
		return v
	}
	return math.Float64frombits(math.Float64bits(v) & mask)
}
