package textkit

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// IsSpace reports whether b is white space in ASCII.
func IsSpace(b byte) bool { return b == ' ' || b >= '\t' && b <= '\r' }

// TrimLeftSpace removes ASCII white space from the start of s.
func TrimLeftSpace(s string) string {
	for s != "" && IsSpace(s[0]) {
		s = s[1:]
	}
	return s
}

// TrimSpace removes ASCII white space from both ends of s.
func TrimSpace(s string) string {
	for s != "" && IsSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return TrimLeftSpace(s)
}

// CanParse reports whether [Parse] reads a dtype.
func CanParse(dtype tensor.DType) bool {
	return dtype == tensor.String || (dtype.IsFloat() || dtype.IsInteger()) && dtype.Size() >= 4
}

// Parse sets element i of dst from its text, or fails with InvalidArgument. A number may have a sign, and
// spaces around it. A float that is too large becomes an infinity.
func Parse(dst *tensor.Tensor, i int, text string) error {
	var err error
	switch dst.DType() {
	case tensor.String:
		tensor.Flat[string](dst)[i] = text
	case tensor.Float32:
		tensor.Flat[float32](dst)[i], err = parseFloat[float32](text, 32)
	case tensor.Float64:
		tensor.Flat[float64](dst)[i], err = parseFloat[float64](text, 64)
	case tensor.Int32:
		tensor.Flat[int32](dst)[i], err = parseSigned[int32](text, 32)
	case tensor.Int64:
		tensor.Flat[int64](dst)[i], err = parseSigned[int64](text, 64)
	case tensor.Uint32:
		tensor.Flat[uint32](dst)[i], err = parseUnsigned[uint32](text, 32)
	default:
		tensor.Flat[uint64](dst)[i], err = parseUnsigned[uint64](text, 64)
	}
	if err != nil {
		return status.Errorf(status.InvalidArgument, "%.80q is not a valid %s", text, dst.DType())
	}
	return nil
}

func parseSigned[T tensor.Signed](text string, size int) (T, error) {
	n, err := strconv.ParseInt(TrimSpace(text), 10, size)
	return T(n), err
}

func parseUnsigned[T tensor.Unsigned](text string, size int) (T, error) {
	n, err := strconv.ParseUint(strings.TrimPrefix(TrimSpace(text), "+"), 10, size)
	return T(n), err
}

// cOnlyFloat matches what C reads and Go does not: NaN with a sign or a payload, and hexadecimal with no exponent.
var cOnlyFloat = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[+-]?(?i:(nan)(?:\(\w*\))?|0x[0-9a-f.]+)$`)
})

func parseFloat[T tensor.Float](text string, size int) (T, error) {
	text = TrimSpace(text)
	x, err := strconv.ParseFloat(text, size)
	switch {
	case err == nil && strings.IndexByte(text, '_') >= 0: // only Go groups digits
		return 0, strconv.ErrSyntax
	case err == nil || errors.Is(err, strconv.ErrRange):
		return T(x), nil
	}
	switch match := cOnlyFloat().FindStringSubmatch(text); {
	case match == nil:
		return 0, err
	case match[1] != "":
		return T(math.NaN()), nil
	}
	return parseFloat[T](text+"p0", size)
}
