package opmeta_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func TestEveryGoFormRoundTrips(t *testing.T) {
	for _, x := range []any{
		"s", true, -1, int32(2), int64(1) << 40, float32(0.1), 0.5, tensor.BFloat16, opmeta.PaddingSame,
		tensor.PartialShape{}, tensor.PartialShape{Dims: []int{-1, 3}, KnownRank: true},
		opmeta.Func{Name: "f", Attrs: attrsOf(map[string]any{"T": tensor.Bool})},
	} {
		one := reflect.ValueOf(x)
		empty := reflect.MakeSlice(reflect.SliceOf(one.Type()), 0, 0)
		for _, want := range []reflect.Value{one, empty, reflect.Append(empty, one, one)} {
			got := reflect.New(want.Type())
			require.NoError(t, attrsOf(map[string]any{"a": want.Interface()}).Get("a", got.Interface()))
			assert.Equal(t, want.Interface(), got.Elem().Interface())
		}
	}
}

func TestTensorsRoundTrip(t *testing.T) {
	var got *tensor.Tensor
	require.NoError(t, attrsOf(map[string]any{"a": tensor.Vector[int32](7, 8)}).Get("a", &got))
	assert.Equal(t, []int32{7, 8}, tensor.Flat[int32](got))
}

func TestGetNamesTheAttribute(t *testing.T) {
	attrs := attrsOf(map[string]any{"big": int64(1) << 40, "pad": "FULL", "shape": tensor.Shape{-2}})
	require.ErrorContains(t, attrs.Get("absent", new(int)), `missing attribute "absent"`)
	require.ErrorContains(t, attrs.Get("big", new([]int)), `"big" has type int, want list(int)`)
	require.ErrorContains(t, attrs.Get("big", new(int32)), "does not fit")
	require.ErrorContains(t, attrs.Get("big", new(uint8)), "cannot be read into a *uint8")
	require.ErrorContains(t, attrs.Get("pad", new(opmeta.Padding)), `"FULL" is not one of`)
	require.ErrorContains(t, attrs.Get("shape", new(tensor.PartialShape)), "cannot be -2")
	assert.Panics(t, func() { opmeta.Value(struct{}{}) })
}

func TestAttrsPrintAsOneLine(t *testing.T) {
	attrs := attrsOf(map[string]any{"b\n": "\x1b", "a": opmeta.Placeholder("T")})
	assert.Equal(t, `{a=$T, "b\n"="\x1b"}`, attrs.String())
}
