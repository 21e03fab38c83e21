package tensorjson

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/tensor"
)

// decimal is a number as mantissa × 10^exponent, without its sign. The mantissa holds the first 19 digits.
type decimal struct {
	mantissa uint64
	exponent int32
	// isSpecial marks NaN and the infinities.
	isNegative, isSpecial bool
}

// mantissaRoom is the least mantissa that has no room for another digit.
const mantissaRoom = 1e18

// number takes the number that starts here, if one does.
func (s *Scanner) number() (d decimal, ok bool) {
	data, i := s.data, s.pos
	if i < len(data) && data[i] == '-' {
		d.isNegative = true
		i++
	}
	first := i
	var mantissa uint64
	exponent := 0
	for ; i < len(data) && isDigit(data[i]); i++ {
		if mantissa < mantissaRoom {
			mantissa = mantissa*10 + uint64(data[i]-'0')
		} else {
			exponent++
		}
	}
	if i == first {
		return decimal{isSpecial: true}, s.literal("NaN") || s.literal("Infinity") || s.literal("-Infinity")
	}
	if data[first] == '0' && i > first+1 {
		return d, false
	}
	if i < len(data) && data[i] == '.' {
		i++
		first = i
		for i+8 <= len(data) && mantissa < mantissaRoom/1e7 {
			value, count := leadingDigits(data[i:])
			if count < 8 {
				break
			}
			mantissa = mantissa*1e8 + value
			exponent -= 8
			i += 8
		}
		for ; i < len(data) && isDigit(data[i]); i++ {
			if mantissa < mantissaRoom {
				mantissa = mantissa*10 + uint64(data[i]-'0')
				exponent--
			}
		}
		if i == first {
			return d, false
		}
	}
	if i < len(data) && data[i]|0x20 == 'e' {
		power, length := parseExponent(data[i+1:])
		if length == 0 {
			return d, false
		}
		exponent += power
		i += 1 + length
	}
	s.pos = i
	d.mantissa = mantissa
	d.exponent = int32(min(max(exponent, -maxExponent), maxExponent))
	return d, true
}

// maxExponent is beyond every float, and keeps sums of exponents from overflowing.
const maxExponent = 1 << 27

func parseExponent(data []byte) (power, length int) {
	sign := 1
	if len(data) > 0 && (data[0] == '-' || data[0] == '+') {
		length++
		if data[0] == '-' {
			sign = -1
		}
	}
	first := length
	for ; length < len(data) && isDigit(data[length]); length++ {
		power = min(power*10+int(data[length]-'0'), maxExponent)
	}
	if length == first {
		return 0, 0
	}
	return sign * power, length
}

func isDigit(c byte) bool { return c-'0' < 10 }

var powersOfTen = func() (powers [64]float64) {
	for i := range powers {
		powers[i] = math.Pow10(i)
	}
	return powers
}()

// approximate returns d within a few units in float64's last place, unless its exponent is out of the way.
func (d decimal) approximate() (x float64, ok bool) {
	switch {
	case d.isSpecial || d.exponent <= -int32(len(powersOfTen)) || d.exponent >= int32(len(powersOfTen)):
		return 0, false
	case d.exponent < 0:
		x = float64(d.mantissa) / powersOfTen[-d.exponent]
	default:
		x = float64(d.mantissa) * powersOfTen[d.exponent]
	}
	var sign uint64
	if d.isNegative {
		sign = 1 << 63
	}
	return math.Float64frombits(math.Float64bits(x) | sign), true
}

// Float32 reads a number, and rounds it correctly.
//
// An approximation in float64 has 29 bits to spare. It rounds as the number does unless those bits put it
// next to the midpoint of two float32s, or it is too small or large for a normal one. Those cases go to strconv.
func (s *Scanner) Float32() float32 {
	s.next()
	start := s.pos
	if x, length := plainDecimal(s.data[start:]); length > 0 && roundsSurely(x) {
		s.pos += length
		return float32(x)
	}
	d, isNumber := s.number()
	if !isNumber {
		s.failType("float")
		return 0
	}
	if x, ok := d.approximate(); ok && roundsSurely(x) {
		return float32(x)
	}
	return float32(s.parseFloat(start, 32))
}

// roundsSurely reports whether all the numbers within a few units of x's last place round to one normal float32, or x is 0.
func roundsSurely(x float64) bool {
	const midpoint, margin = 1 << 28, 16
	const smallest, largest = 0x3810000000000000, 0x47efffffe0000000 // the normal float32s, as float64s
	magnitude := math.Float64bits(x) &^ (1 << 63)
	return magnitude-smallest <= largest-smallest && magnitude%(2*midpoint)-(midpoint-margin) > 2*margin || magnitude == 0
}

func (s *Scanner) float64() float64 {
	s.next()
	start := s.pos
	d, isNumber := s.number()
	if !isNumber {
		s.failType("double")
		return 0
	}
	// With both operands exact, the one operation rounds correctly.
	if x, ok := d.approximate(); ok && d.mantissa < 1<<53 && d.exponent >= -22 && d.exponent <= 22 {
		return x
	}
	return s.parseFloat(start, 64)
}

func (s *Scanner) parseFloat(start, bits int) float64 {
	text := view(s.data[start:s.pos])
	x, err := strconv.ParseFloat(text, bits)
	if err != nil {
		s.Failf("JSON Value: %.60s is out of the range of float%d", text, bits)
	}
	return x
}

// half reads a 16-bit float.
func half[T interface{ Float32() float32 }](narrow func(float32) T) func(*Scanner) T {
	return func(s *Scanner) T {
		x := s.Float32()
		narrowed := narrow(x)
		if math.IsInf(float64(narrowed.Float32()), 0) && !math.IsInf(float64(x), 0) {
			s.Failf("JSON Value: %v is out of the range of %v", x, tensor.DTypeOf[T]())
		}
		return narrowed
	}
}

// IsInteger reports whether the next value is a number with no point and no exponent.
func (s *Scanner) IsInteger() bool {
	ahead := *s
	return ahead.integerText() != ""
}

// integerText takes an integer, if one comes next.
func (s *Scanner) integerText() string {
	s.next()
	start := s.pos
	d, isNumber := s.number()
	text := view(s.data[start:s.pos])
	if !isNumber || d.isSpecial || strings.ContainsFunc(text, func(c rune) bool { return c == '.' || c > '9' }) {
		s.pos = start
		return ""
	}
	return text
}

// Int reads an integer that fits T.
func Int[T tensor.Signed](s *Scanner) T {
	text := s.integerText()
	x, err := strconv.ParseInt(text, 10, 64)
	if err != nil || int64(T(x)) != x {
		s.failInteger(text, tensor.DTypeOf[T]())
	}
	return T(x)
}

func unsigned[T tensor.Unsigned](s *Scanner) T {
	text := s.integerText()
	x, err := strconv.ParseUint(text, 10, 64)
	if err != nil || uint64(T(x)) != x {
		s.failInteger(text, tensor.DTypeOf[T]())
	}
	return T(x)
}

func (s *Scanner) failInteger(text string, dtype tensor.DType) {
	if text == "" {
		s.failType(dtype.String())
	}
	s.Failf("JSON Value: %.60s is out of the range of %v", text, dtype)
}

// AppendFloat writes a float of that many bits as TensorFlow Serving does: with 6 digits if they read back
// as the same value, and else with as many as always do. A whole number gets ".0".
func AppendFloat(out []byte, x float64, bits int) []byte {
	switch {
	case math.IsNaN(x):
		return append(out, "NaN"...)
	case math.IsInf(x, 1):
		return append(out, "Infinity"...)
	case math.IsInf(x, -1):
		return append(out, "-Infinity"...)
	}
	start := len(out)
	out = strconv.AppendFloat(out, x, 'g', 6, bits)
	written := Scanner{data: out, pos: start}
	if bits == 32 && written.Float32() != float32(x) {
		out = strconv.AppendFloat(out[:start], x, 'g', 9, bits)
	} else if bits == 64 && written.float64() != x {
		out = strconv.AppendFloat(out[:start], x, 'g', 17, bits)
	}
	if bytes.IndexByte(out[start:], '.') < 0 && bytes.IndexByte(out[start:], 'e') < 0 {
		out = append(out, ".0"...)
	}
	return out
}
