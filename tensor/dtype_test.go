package tensor_test

import (
	"math"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/tensor"
)

func checkElement[T any](t *testing.T, name string, value T, printed string) {
	t.Helper()
	dtype, ok := tensor.ParseDType(name)
	require.True(t, ok, name)
	assert.Equal(t, dtype, tensor.DTypeOf[T]())
	assert.Equal(t, int(unsafe.Sizeof(value)), dtype.Size(), name)
	assert.Equal(t, name+"[]{"+printed+"}", tensor.Scalar(value).Clone().String())

	zeros, err := tensor.New(dtype, 2)
	require.NoError(t, err)
	assert.Equal(t, make([]T, 2), tensor.Flat[T](zeros))

	assert.Equal(t, strings.Contains(name, "int"), dtype.IsInteger(), name)
	assert.Equal(t, strings.Contains(name, "uint"), dtype.IsUnsigned(), name)
	assert.Equal(t, strings.Contains(name, "float"), dtype.IsFloat(), name)
	assert.Equal(t, strings.Contains(name, "complex"), dtype.IsComplex(), name)
	assert.Equal(t, name != "string" && name != "variant", dtype.IsPlain(), name)
}

func TestEveryDType(t *testing.T) {
	checkElement(t, "float16", tensor.F16From(1.5), "1.5")
	checkElement(t, "bfloat16", tensor.BF16From(-2), "-2")
	checkElement[float32](t, "float32", 0.1, "0.1")
	checkElement(t, "float64", math.Inf(1), "+Inf")
	checkElement[int8](t, "int8", -1, "-1")
	checkElement[int16](t, "int16", -1, "-1")
	checkElement[int32](t, "int32", -1, "-1")
	checkElement[int64](t, "int64", -1, "-1")
	checkElement[uint8](t, "uint8", 255, "255")
	checkElement[uint16](t, "uint16", 1, "1")
	checkElement[uint32](t, "uint32", 1, "1")
	checkElement[uint64](t, "uint64", math.MaxUint64, "18446744073709551615")
	checkElement(t, "bool", true, "true")
	checkElement[complex64](t, "complex64", 1i, "(0+1i)")
	checkElement(t, "complex128", 2+1i, "(2+1i)")
	checkElement(t, "string", "\x1b[2J", `"\x1b[2J"`)
	checkElement[any](t, "variant", 1, "<int>")
}

func TestDTypeNames(t *testing.T) {
	for name, want := range map[string]tensor.DType{"half": tensor.Float16, "float": tensor.Float32, "double": tensor.Float64, "invalid": tensor.Invalid} {
		got, ok := tensor.ParseDType(name)
		assert.Equal(t, want, got)
		assert.Equal(t, want != tensor.Invalid, ok)
	}
	assert.Equal(t, "dtype(-1)", tensor.DType(-1).String())
	assert.Zero(t, tensor.DType(-1).Size())
	assert.Equal(t, tensor.Invalid, tensor.DTypeOf[int]())
}

func TestHalvesSurviveWidening(t *testing.T) {
	for bits := range 1 << 16 {
		if half := tensor.F16(bits); !math.IsNaN(float64(half.Float32())) && tensor.F16From(half.Float32()) != half {
			t.Fatalf("float16 %#x changed", bits)
		}
		if half := tensor.BF16(bits); !math.IsNaN(float64(half.Float32())) && tensor.BF16From(half.Float32()) != half {
			t.Fatalf("bfloat16 %#x changed", bits)
		}
	}
}

func TestHalvesRoundToEven(t *testing.T) {
	for x, want := range map[float32]float32{257: 256, 259: 260, 257.5: 258, math.MaxFloat32: float32(math.Inf(1))} {
		assert.Equal(t, want, tensor.BF16From(x).Float32())
	}
	for x, want := range map[float32]float32{2049: 2048, 2051: 2052, 65520: float32(math.Inf(1))} {
		assert.Equal(t, want, tensor.F16From(x).Float32())
	}
	for _, bits := range []uint32{0x7f800001, 0xffffffff} {
		assert.True(t, math.IsNaN(float64(tensor.BF16From(math.Float32frombits(bits)).Float32())))
	}
}
