package interop

import (
	"math"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

var errNilTensor = status.Errorf(status.InvalidArgument, "the tensor is nil")

// Convert returns t with elements of another dtype, or t itself if it has that dtype. Floats may be
// rounded, but otherwise a value that the dtype cannot hold is an InvalidArgument error: a fraction
// for an integer, a number out of range, or anything but 0 and 1 for a bool.
func Convert(t *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	if t == nil {
		return nil, errNilTensor
	}
	if t.DType() == dtype {
		return t, nil
	}
	if !t.DType().IsPlain() || !dtype.IsPlain() || t.DType().IsComplex() && !dtype.IsComplex() {
		return nil, status.Errorf(status.InvalidArgument, "cannot convert %v to %v", t.DType(), dtype)
	}
	out, err := tensor.New(dtype, t.Shape()...)
	if err != nil {
		return nil, err
	}
	read, write := numberReader(t), numberWriter(out)
	for i := range t.Len() {
		if !write(i, read(i)) {
			return nil, status.Errorf(status.InvalidArgument, "element %d, %v, does not fit %v", i, t.At(i), dtype)
		}
	}
	return out, nil
}

// number is an element of any numeric dtype. No one Go type holds them all exactly.
type number struct {
	real, imaginary float64
	// isInteger says that the value is exactly magnitude, with the sign of real.
	isInteger bool
	magnitude uint64
}

func fromFloat[T float32 | float64](value T) number {
	x := float64(value)
	if x != math.Trunc(x) || math.Abs(x) >= 1<<64 {
		return number{real: x}
	}
	return number{real: x, isInteger: true, magnitude: uint64(math.Abs(x))}
}

func fromInteger[T tensor.Integer](value T) number {
	n := number{real: float64(value), isInteger: true, magnitude: uint64(value)}
	if value < 0 {
		n.magnitude = -n.magnitude
	}
	return n
}

func fromComplex(value complex128) number { return number{real: real(value), imaginary: imag(value)} }

func numberReader(t *tensor.Tensor) func(i int) number {
	switch t.DType() {
	case tensor.Float16:
		return reader(t, func(x tensor.F16) number { return fromFloat(x.Float32()) })
	case tensor.BFloat16:
		return reader(t, func(x tensor.BF16) number { return fromFloat(x.Float32()) })
	case tensor.Float32:
		return reader(t, fromFloat[float32])
	case tensor.Float64:
		return reader(t, fromFloat[float64])
	case tensor.Complex64:
		return reader(t, func(x complex64) number { return fromComplex(complex128(x)) })
	case tensor.Complex128:
		return reader(t, fromComplex)
	case tensor.Int8:
		return reader(t, fromInteger[int8])
	case tensor.Int16:
		return reader(t, fromInteger[int16])
	case tensor.Int32:
		return reader(t, fromInteger[int32])
	case tensor.Int64:
		return reader(t, fromInteger[int64])
	case tensor.Uint16:
		return reader(t, fromInteger[uint16])
	case tensor.Uint32:
		return reader(t, fromInteger[uint32])
	case tensor.Uint64:
		return reader(t, fromInteger[uint64])
	default: // Uint8, Bool
		return reader(t, fromInteger[uint8])
	}
}

func reader[T any](t *tensor.Tensor, convert func(T) number) func(int) number {
	values := tensor.Flat[T](t)
	return func(i int) number { return convert(values[i]) }
}

// numberWriter returns a function that sets an element of t, and reports whether the number fitted.
func numberWriter(t *tensor.Tensor) func(i int, n number) bool {
	switch t.DType() {
	case tensor.Float16:
		return writer(t, func(n number) (tensor.F16, bool) {
			x := tensor.F16From(float32(n.real))
			return x, inRange(x.Float32(), n.real)
		})
	case tensor.BFloat16:
		return writer(t, func(n number) (tensor.BF16, bool) {
			x := tensor.BF16From(float32(n.real))
			return x, inRange(x.Float32(), n.real)
		})
	case tensor.Float32:
		return writer(t, func(n number) (float32, bool) { return float32(n.real), inRange(float32(n.real), n.real) })
	case tensor.Float64:
		return writer(t, func(n number) (float64, bool) { return n.real, true })
	case tensor.Complex64:
		return writer(t, func(n number) (complex64, bool) {
			x := complex(float32(n.real), float32(n.imaginary))
			return x, inRange(real(x), n.real) && inRange(imag(x), n.imaginary)
		})
	case tensor.Complex128:
		return writer(t, func(n number) (complex128, bool) { return complex(n.real, n.imaginary), true })
	case tensor.Int8:
		return writer(t, toInteger[int8])
	case tensor.Int16:
		return writer(t, toInteger[int16])
	case tensor.Int32:
		return writer(t, toInteger[int32])
	case tensor.Int64:
		return writer(t, toInteger[int64])
	case tensor.Uint8:
		return writer(t, toInteger[uint8])
	case tensor.Uint16:
		return writer(t, toInteger[uint16])
	case tensor.Uint32:
		return writer(t, toInteger[uint32])
	case tensor.Uint64:
		return writer(t, toInteger[uint64])
	default: // Bool
		return writer(t, func(n number) (bool, bool) { return n.real == 1, n.real == 0 || n.real == 1 })
	}
}

func writer[T any](t *tensor.Tensor, convert func(number) (T, bool)) func(int, number) bool {
	values := tensor.Flat[T](t)
	return func(i int, n number) (fits bool) {
		values[i], fits = convert(n)
		return fits
	}
}

// inRange reports whether rounding left a finite number finite.
func inRange(rounded float32, exact float64) bool {
	return !math.IsInf(float64(rounded), 0) || math.IsInf(exact, 0)
}

func toInteger[T tensor.Integer](n number) (T, bool) {
	x := T(n.magnitude)
	if n.real < 0 {
		x = -x
	}
	return x, n.isInteger && fromInteger(x).magnitude == n.magnitude && (x < 0) == (n.real < 0)
}
