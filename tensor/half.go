package tensor

import (
	"math"

	"github.com/x448/float16"
)

// F16 is an IEEE half-precision number, the element of [Float16].
type F16 uint16

// BF16 is the upper half of a float32, the element of [BFloat16].
type BF16 uint16

// F16From rounds x to the nearest F16, ties to even.
func F16From(x float32) F16 { return F16(float16.Fromfloat32(x)) }

// Float32 widens h exactly.
func (h F16) Float32() float32 { return float16.Float16(h).Float32() }

// BF16From rounds x to the nearest BF16, ties to even.
func BF16From(x float32) BF16 {
	bits := math.Float32bits(x)
	if math.IsNaN(float64(x)) {
		return BF16(bits>>16 | 0x40) // rounding could carry a NaN into an infinity
	}
	return BF16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 widens h exactly.
func (h BF16) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }
