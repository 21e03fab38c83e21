package conformance

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/tensor"
)

func TestCompare(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for name, c := range map[string]struct {
		got, want *tensor.Tensor
		equal     bool
	}{
		"within the tolerance": {tensor.Vector(101.4), tensor.Vector(100.0), true},
		"past the tolerance":   {tensor.Vector(101.6), tensor.Vector(100.0), false},
		"NaN for NaN":          {tensor.Vector(nan, 1.1), tensor.Vector(nan, 1), true},
		"NaN for a number":     {tensor.Vector(nan), tensor.Vector(1.0), false},
		"a number for NaN":     {tensor.Vector(1.0), tensor.Vector(nan), false},
		"a number for Inf":     {tensor.Vector(1e300), tensor.Vector(inf), false},
		"imaginary part":       {tensor.Vector[complex64](1 + 3i), tensor.Vector[complex64](1 + 1i), false},
		"integers are exact":   {tensor.Vector[int32](101), tensor.Vector[int32](100), false},
		"strings":              {tensor.Vector("a"), tensor.Vector("b"), false},
		"dtype":                {tensor.Vector[float32](1), tensor.Vector(1.0), false},
		"shape":                {tensor.Scalar(1.0), tensor.Vector(1.0), false},
		"missing":              {nil, tensor.Vector(1.0), false},
	} {
		err := Compare(c.got, c.want, Tolerance{Relative: 0.01, Absolute: 0.5})
		assert.Equal(t, c.equal, err == nil, "%s: %v", name, err)
	}
}
