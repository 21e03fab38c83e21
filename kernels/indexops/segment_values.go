package indexops

import (
	"math"

	"github.com/kfrt/kfrt/tensor"
)

// scaling is what a segment's sum is divided by.
type scaling int

const (
	unscaled scaling = iota
	byCount
	byRootOfCount
)

// apply divides each row of sums according to its count. Integers round toward zero.
func (s scaling) apply(sums *tensor.Tensor, counts []int) {
	switch sums.DType() {
	case tensor.Float32:
		divideRows(s, sums, counts, toReal[float32])
	case tensor.Float64:
		divideRows(s, sums, counts, toReal[float64])
	case tensor.Int8:
		divideRows(s, sums, counts, toReal[int8])
	case tensor.Int16:
		divideRows(s, sums, counts, toReal[int16])
	case tensor.Int32:
		divideRows(s, sums, counts, toReal[int32])
	case tensor.Int64:
		divideRows(s, sums, counts, toReal[int64])
	case tensor.Uint8:
		divideRows(s, sums, counts, toReal[uint8])
	case tensor.Uint16:
		divideRows(s, sums, counts, toReal[uint16])
	case tensor.Uint32:
		divideRows(s, sums, counts, toReal[uint32])
	case tensor.Uint64:
		divideRows(s, sums, counts, toReal[uint64])
	case tensor.Complex64:
		divideRows(s, sums, counts, func(x float64) complex64 { return complex(float32(x), 0) })
	case tensor.Complex128:
		divideRows(s, sums, counts, func(x float64) complex128 { return complex(x, 0) })
	}
}

// toReal returns 0 for a count that a narrow integer cannot hold.
func toReal[T tensor.Real](x float64) T {
	if converted := T(x); float64(converted) > x/2 {
		return converted
	}
	return 0
}

func divideRows[T tensor.Number](s scaling, sums *tensor.Tensor, counts []int, convert func(float64) T) {
	values := tensor.Flat[T](sums)
	width := sums.Len() / len(counts)
	for segment, count := range counts {
		if count < 2 {
			continue
		}
		row := values[segment*width:][:width]
		size := float64(count)
		if s == byRootOfCount {
			size = math.Sqrt(size)
		}
		divisor := convert(size)
		if divisor == 0 { // it exceeds every sum
			clear(row)
			continue
		}
		for i := range row {
			row[i] /= divisor
		}
	}
}

// finiteRange returns scalars that hold the lowest and the highest finite value of a real dtype.
func finiteRange(dtype tensor.DType) (lowest, highest *tensor.Tensor) {
	const signBit, maxFloat16, maxBFloat16 = 0x8000, 0x7bff, 0x7f7f
	switch dtype {
	case tensor.Float16:
		return scalars[tensor.F16](signBit|maxFloat16, maxFloat16)
	case tensor.BFloat16:
		return scalars[tensor.BF16](signBit|maxBFloat16, maxBFloat16)
	case tensor.Float32:
		return scalars[float32](-math.MaxFloat32, math.MaxFloat32)
	case tensor.Float64:
		return scalars(-math.MaxFloat64, math.MaxFloat64)
	case tensor.Int8:
		return scalars[int8](math.MinInt8, math.MaxInt8)
	case tensor.Int16:
		return scalars[int16](math.MinInt16, math.MaxInt16)
	case tensor.Int32:
		return scalars[int32](math.MinInt32, math.MaxInt32)
	case tensor.Int64:
		return scalars[int64](math.MinInt64, math.MaxInt64)
	case tensor.Uint8:
		return scalars[uint8](0, math.MaxUint8)
	case tensor.Uint16:
		return scalars[uint16](0, math.MaxUint16)
	case tensor.Uint32:
		return scalars[uint32](0, math.MaxUint32)
	default:
		return scalars[uint64](0, math.MaxUint64)
	}
}

func scalars[T any](a, b T) (_, _ *tensor.Tensor) { return tensor.Scalar(a), tensor.Scalar(b) }
