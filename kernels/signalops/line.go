package signalops

import "github.com/kfrt/kfrt/tensor"

// line is evenly spaced elements of a tensor of either precision. Lines of real numbers have no gaps.
type line struct {
	tensor        *tensor.Tensor
	start, stride int
}

func (l line) loadComplexes(dst []complex128) {
	if l.tensor.DType() == tensor.Complex64 {
		gather(dst, tensor.Flat[complex64](l.tensor)[l.start:], l.stride)
	} else {
		gather(dst, tensor.Flat[complex128](l.tensor)[l.start:], l.stride)
	}
}

func (l line) storeComplexes(src []complex128, scale float64) {
	if l.tensor.DType() == tensor.Complex64 {
		scatter(tensor.Flat[complex64](l.tensor)[l.start:], src, l.stride, scale)
	} else {
		scatter(tensor.Flat[complex128](l.tensor)[l.start:], src, l.stride, scale)
	}
}

func (l line) loadReals(dst []float64) {
	if l.tensor.DType() == tensor.Float32 {
		copyScaled(dst, tensor.Flat[float32](l.tensor)[l.start:][:len(dst)], 1)
	} else {
		copy(dst, tensor.Flat[float64](l.tensor)[l.start:])
	}
}

func (l line) storeReals(src []float64, scale float64) {
	if l.tensor.DType() == tensor.Float32 {
		copyScaled(tensor.Flat[float32](l.tensor)[l.start:], src, scale)
	} else {
		copyScaled(tensor.Flat[float64](l.tensor)[l.start:], src, scale)
	}
}

func gather[T tensor.Complex](dst []complex128, src []T, stride int) {
	for i := range dst {
		dst[i] = complex128(src[i*stride])
	}
}

func scatter[T tensor.Complex](dst []T, src []complex128, stride int, scale float64) {
	for i, v := range src {
		dst[i*stride] = T(complex(real(v)*scale, imag(v)*scale))
	}
}

func copyScaled[D, S tensor.Float](dst []D, src []S, scale float64) {
	for i, v := range src {
		dst[i] = D(float64(v) * scale)
	}
}
