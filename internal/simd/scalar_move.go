package simd

import (
	"math"

	"github.com/x448/float16"
)

func transposeGo(dst, src []float32, rows, cols, dstStride, srcStride int) {
	const band = 16 // source rows whose cache lines stay loaded while their columns are written
	for first := 0; first < rows; first += band {
		for c := range cols {
			out := dst[c*dstStride+first:][:min(band, rows-first)]
			from := first*srcStride + c
			for r := range out {
				out[r] = src[from]
				from += srcStride
			}
		}
	}
}

func toFloatGo[T uint8 | int32](dst []float32, src []T) {
	for i, x := range src[:len(dst)] {
		dst[i] = float32(x)
	}
}

func toIntegerGo[T uint8 | int32](dst []T, src []float32) {
	for i, x := range src[:len(dst)] {
		n := int32(math.MinInt32)
		if x >= math.MinInt32 && x < -math.MinInt32 {
			n = int32(x)
		}
		dst[i] = T(n)
	}
}

func halfToFloatGo(dst []float32, src []uint16) {
	for i, x := range src[:len(dst)] {
		dst[i] = float16.Frombits(x).Float32()
	}
}

func floatToHalfGo(dst []uint16, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = float16.Fromfloat32(x).Bits()
	}
}

func bfloat16ToFloatGo(dst []float32, src []uint16) {
	for i, x := range src[:len(dst)] {
		dst[i] = math.Float32frombits(uint32(x) << 16)
	}
}

func floatToBFloat16Go(dst []uint16, src []float32) {
	const quietBit = 1 << 22
	for i, x := range src[:len(dst)] {
		bits := math.Float32bits(x)
		if math.IsNaN(float64(x)) {
			bits |= quietBit // rounding could carry a NaN's payload into infinity
		} else {
			bits += 0x7fff + bits>>16&1
		}
		dst[i] = uint16(bits >> 16)
	}
}
