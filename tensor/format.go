package tensor

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/internal/float8"
)

// At returns the element at a flat index as a Go value. Narrow floats are widened to float32.
// It is for printing and tests: loops should use [Data].
func (t *Tensor) At(i int) any {
	switch t.dtype {
	case Float8E5M2:
		return float8.E5M2.Widen(Flat[uint8](t)[i])
	case Float8E4M3FN:
		return float8.E4M3FN.Widen(Flat[uint8](t)[i])
	}
	switch t.dtype.Storage() {
	case Float32:
		return Flat[float32](t)[i]
	case Float64:
		return Flat[float64](t)[i]
	case Float16:
		return Flat[F16](t)[i].Float32()
	case BFloat16:
		return Flat[BF16](t)[i].Float32()
	case Int8:
		return Flat[int8](t)[i]
	case Int16:
		return Flat[int16](t)[i]
	case Int32:
		return Flat[int32](t)[i]
	case Int64:
		return Flat[int64](t)[i]
	case Uint8:
		return Flat[uint8](t)[i]
	case Uint16:
		return Flat[uint16](t)[i]
	case Uint32:
		return Flat[uint32](t)[i]
	case Uint64:
		return Flat[uint64](t)[i]
	case Bool:
		return Flat[uint8](t)[i] != 0
	case Complex64:
		return Flat[complex64](t)[i]
	case Complex128:
		return Flat[complex128](t)[i]
	case String:
		return Flat[string](t)[i]
	default:
		return Flat[any](t)[i]
	}
}

// Summarize lists the first limit elements, separated by commas, and "..." if there are more.
// Strings are quoted and cut short, so the result is safe to print.
func (t *Tensor) Summarize(limit int) string {
	const longestString = 80
	var parts []string
	for i := range min(limit, t.length) {
		switch element := t.At(i); t.dtype {
		case String:
			s := Flat[string](t)[i]
			if len(s) > longestString {
				s = s[:longestString] + "..."
			}
			parts = append(parts, strconv.Quote(s))
		case Resource, Variant:
			parts = append(parts, fmt.Sprintf("<%T>", element))
		default:
			parts = append(parts, fmt.Sprint(element))
		}
	}
	if t.length > limit {
		parts = append(parts, "...")
	}
	return strings.Join(parts, ", ")
}

// String returns the dtype, the shape and the first elements.
func (t *Tensor) String() string {
	const shown = 10
	return fmt.Sprintf("%s%s{%s}", t.dtype, t.shape, t.Summarize(shown))
}
