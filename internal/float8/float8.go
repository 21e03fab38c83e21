// Package float8 converts between float32 and the floats of one byte.
package float8

import "math"

// Format is a sign bit, then an exponent, and then a fraction.
type Format struct {
	fractionBits, bias int
	// largest, overflow and nan are bits without the sign. overflow stands for what is too large.
	largest, overflow, nan uint8
}

// E5M2 has infinities. E4M3FN has none, and overflows to NaN.
var (
	E5M2   = Format{fractionBits: 2, bias: 15, largest: 0x7b, overflow: 0x7c, nan: 0x7e}
	E4M3FN = Format{fractionBits: 3, bias: 7, largest: 0x7e, overflow: 0x7f, nan: 0x7f}
)

const signBit = 0x80

// Widen is exact.
func (f Format) Widen(bits uint8) float32 {
	magnitude := bits &^ signBit
	exponent := int(magnitude >> f.fractionBits)
	steps := int(magnitude) - max(exponent-1, 0)<<f.fractionBits
	x := math.Ldexp(float64(steps), max(exponent, 1)-f.bias-f.fractionBits)
	switch {
	case magnitude <= f.largest:
	case magnitude == f.overflow && f.overflow != f.nan:
		x = math.Inf(1)
	default:
		x = math.NaN()
	}
	if bits&signBit != 0 {
		x = -x
	}
	return float32(x)
}

// Round gives the nearest float, ties to even.
func (f Format) Round(x float32) uint8 {
	sign := uint8(math.Float32bits(x)>>24) & signBit
	magnitude := math.Abs(float64(x))
	if math.IsNaN(magnitude) {
		return sign | f.nan
	}
	exponent := max(math.Ilogb(min(magnitude, math.MaxFloat32)), 1-f.bias)
	steps := math.RoundToEven(math.Ldexp(magnitude, f.fractionBits-exponent))
	// A fraction that rounds up to a whole one carries into the exponent.
	bits := steps + float64((exponent+f.bias-1)<<f.fractionBits)
	if bits > float64(f.largest) {
		return sign | f.overflow
	}
	return sign | uint8(bits)
}
