package tensorjson

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// plainDecimal reads the commonest form of a float, such as -0.0123456: no exponent, up to 7 digits before the point
// and up to 23 after it. The result is within a few units in the last place. For any other text the length is 0.
//
// Signs and numbers of digits vary at random, and a mispredicted branch costs as much as all the arithmetic.
// So the usual path has no branch on them.
func plainDecimal(data []byte) (x float64, length int) {
	const longest = 1 + 7 + 1 + 24
	if len(data) < longest {
		return 0, 0
	}
	sign := 0
	if data[0] == '-' {
		sign = 1
	}
	whole := uint64(data[sign] - '0')
	count := 1
	if data[sign+1] != '.' || whole > 9 {
		whole, count = leadingDigits(data[sign:])
		if count == 0 || count == 8 || data[sign] == '0' || data[sign+count] != '.' {
			return 0, 0
		}
		whole /= uint64(powersOfTen[8-count])
	}
	fraction := data[sign+count+1:]
	first, firstCount := leadingDigits(fraction)
	second, secondCount := leadingDigits(fraction[firstCount:]) // After fewer than eight, it finds none.
	digits := firstCount + secondCount
	x = float64(int64(whole)) + float64(int64(first*1e8+second))*1e-16
	if digits == 16 {
		third, thirdCount := leadingDigits(fraction[digits:])
		x += float64(int64(third)) * 1e-24
		digits += thirdCount
	}
	if digits == 0 || digits == 24 || fraction[digits]|0x20 == 'e' {
		return 0, 0
	}
	return math.Float64frombits(math.Float64bits(x) | uint64(sign)<<63), sign + count + 1 + digits
}

// leadingDigits counts the digits with which eight bytes begin, and converts them as if zeros followed in place of the
// other bytes. It does so by joining neighbours three times.
func leadingDigits(data []byte) (value uint64, count int) {
	const ones = 0x0101010101010101
	value = binary.LittleEndian.Uint64(data) ^ '0'*ones
	others := (value | (value + (0x7f-9)*ones)) & (0x80 * ones)
	count = bits.TrailingZeros64(others) / 8
	value &= others&-others>>7 - 1
	value = (value*10 + value>>8) & 0x00ff00ff00ff00ff
	value = (value*100 + value>>16) & 0x0000ffff0000ffff
	return (value*10000 + value>>32) & 0xffffffff, count
}
