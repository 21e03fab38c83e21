package interop_test

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ExampleFromNested() {
	t, _ := interop.FromNested([][]float32{{1, 2, 3}, {4, 5, 6}})
	text, _ := interop.ToJSON(t)
	fmt.Println(t.Shape(), string(text))
	// Output: [2,3] [[1,2,3],[4,5,6]]
}

func TestNestedRoundTrip(t *testing.T) {
	for _, value := range []any{
		float32(1.5), "word", []bool{true, false}, [][]string{{"a"}, {"b"}},
		[][][]int16{{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}}, [][]uint8{{}, {}}, []tensor.F16{1, 2},
	} {
		assert.Equal(t, value, must(interop.ToNested(must(interop.FromNested(value)))))
	}
	assert.Equal(t, "int64[2,2]{1, 2, 3, 4}", must(interop.FromNested([][2]int{{1, 2}, {3, 4}})).String())
	assert.Equal(t, tensor.Shape{0, 3}, must(interop.FromNested([][3]float32{})).Shape())
}

func TestNestedRefusals(t *testing.T) {
	type endless []endless
	for _, value := range []any{nil, [][]int32{{1, 2}, {3}}, []any{1}, struct{}{}, endless{}} {
		_, err := interop.FromNested(value)
		assert.ErrorIs(t, err, status.InvalidArgument, "%T", value)
	}
	_, err := interop.ToNested(must(tensor.New(tensor.Float32, 1<<30, 0)))
	assert.ErrorIs(t, err, status.ResourceExhausted)
}

func TestConvert(t *testing.T) {
	for _, c := range []struct {
		from *tensor.Tensor
		to   tensor.DType
		want string // empty for a refusal
	}{
		{tensor.Vector(0.1, math.Inf(1)), tensor.Float32, "0.1, +Inf"},
		{tensor.Vector(1e39), tensor.Float32, ""},
		{tensor.Vector(7e4), tensor.Float16, ""},
		{tensor.Vector(-3.0, math.Copysign(0, -1)), tensor.Int8, "-3, 0"},
		{tensor.Vector(1.5), tensor.Int32, ""},
		{tensor.Vector(math.NaN()), tensor.Int32, ""},
		{tensor.Vector[int64](-128, 127), tensor.Int8, "-128, 127"},
		{tensor.Vector[int64](128), tensor.Int8, ""},
		{tensor.Vector[int64](-1), tensor.Uint64, ""},
		{tensor.Vector[int64](math.MaxInt64), tensor.Uint64, "9223372036854775807"},
		{tensor.Vector[uint64](1 << 63), tensor.Int64, ""},
		{tensor.Vector[int64](0, 1), tensor.Bool, "false, true"},
		{tensor.Vector[int64](2), tensor.Bool, ""},
		{tensor.Vector(1 + 2i), tensor.Complex64, "(1+2i)"},
		{tensor.Vector(1 + 2i), tensor.Float32, ""},
		{tensor.Vector("1"), tensor.Float32, ""},
	} {
		got, err := interop.Convert(c.from, c.to)
		if c.want == "" {
			assert.ErrorIs(t, err, status.InvalidArgument, "%v to %v", c.from, c.to)
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, c.to, got.DType())
		assert.Equal(t, c.want, got.Summarize(9))
	}
}

func TestJSONRoundTrip(t *testing.T) {
	for text, dtype := range map[string]tensor.DType{
		`[9007199254740993,-9223372036854775808]`: tensor.Int64,
		`18446744073709551615`:                    tensor.Uint64,
		`[[0.1,"NaN"],["Infinity","-Infinity"]]`:  tensor.Float32,
		`["né",{"b64":"/wA="}]`:                   tensor.String,
		`[true,false]`:                            tensor.Bool,
		`["(1+2i)"]`:                              tensor.Complex64,
		`[[],[]]`:                                 tensor.Float16,
	} {
		assert.Equal(t, text, string(must(interop.ToJSON(must(interop.FromJSON([]byte(text), dtype))))))
	}
	assert.Equal(t, "NaN, -Inf, +Inf", must(interop.FromJSON([]byte(`[NaN, -Infinity, Infinity]`), tensor.Float32)).Summarize(3))
	spelled := must(interop.FromJSON([]byte(`[1e3, 9007199254740993.0, "7"]`), tensor.Int64))
	assert.Equal(t, []int64{1000, 9007199254740993, 7}, tensor.Flat[int64](spelled))
}

func TestJSONRefusals(t *testing.T) {
	for text, want := range map[string]string{
		``:                     "invalid JSON",
		"[1,\n2,]":             "line 2",
		`[1] [2]`:              "invalid JSON",
		`[[1,2],[3]]`:          "equally long",
		`[1,[2]]`:              "equally deep",
		`[1,null]`:             "element 1, null",
		`[1.5]`:                "does not fit int64",
		`9.007199254740993e15`: "does not fit",
		`[true]`:               "does not fit",
		"\"\xe9\"":             "not UTF-8",
	} {
		_, err := interop.FromJSON([]byte(text), tensor.Int64)
		assert.ErrorIs(t, err, status.InvalidArgument, text)
		assert.ErrorContains(t, err, want, text)
	}
}

func FuzzFromJSON(f *testing.F) {
	f.Add([]byte(`[[1,2.5],["NaN",4]]`), uint8(tensor.Float32))
	f.Add([]byte(`[{"b64":"AA=="}]`), uint8(tensor.String))
	f.Fuzz(func(t *testing.T, text []byte, dtype uint8) {
		if parsed, err := interop.FromJSON(text, tensor.DType(dtype)); err == nil {
			again := must(interop.FromJSON(must(interop.ToJSON(parsed)), parsed.DType()))
			assert.Equal(t, parsed.Shape(), again.Shape())
		}
	})
}

func TestGonumSharesContiguousMemory(t *testing.T) {
	values := []float64{1, 2, 3, 4, 5, 6}
	matrix := must(interop.FromMatrix(mat.NewDense(2, 3, values)))
	assert.Same(t, &values[0], &must(interop.ToDense(matrix)).RawMatrix().Data[0])
	vector := must(interop.FromVector(mat.NewVecDense(6, values)))
	assert.Same(t, &values[0], &must(interop.ToVecDense(vector)).RawVector().Data[0])
}

func TestGonumCopiesTheRest(t *testing.T) {
	m := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	assert.Equal(t, "float64[2,2]{2, 3, 5, 6}", must(interop.FromMatrix(m.Slice(0, 2, 1, 3))).String())
	assert.Equal(t, "float64[3,2]{1, 4, 2, 5, 3, 6}", must(interop.FromMatrix(m.T())).String())
	assert.Equal(t, "float64[2]{2, 5}", must(interop.FromVector(m.ColView(1))).String())
	assert.True(t, mat.Equal(m, must(interop.ToDense(must(tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6}, 2, 3))))))
	assert.True(t, must(interop.ToDense(must(interop.FromMatrix(new(mat.Dense))))).IsEmpty())
	_, err := interop.ToDense(tensor.Vector(1.0))
	assert.ErrorIs(t, err, status.InvalidArgument)
}

func TestFromImageSuitsTheChannels(t *testing.T) {
	at := image.Rect(5, 7, 6, 8)
	grey := &image.Gray{Pix: []byte{90}, Stride: 1, Rect: at}
	palette := &image.Paletted{Pix: []byte{1}, Stride: 1, Rect: at, Palette: color.Palette{color.Black, color.RGBA{255, 0, 0, 255}}}
	transparent := &image.NRGBA{Pix: []byte{10, 20, 30, 0}, Stride: 4, Rect: at}
	wide := &image.NRGBA64{Pix: []byte{10, 1, 20, 1, 30, 1, 0, 0}, Stride: 8, Rect: at}
	for _, c := range []struct {
		picture image.Image
		want    []byte
	}{
		{grey, []byte{90}}, {grey, []byte{90, 90, 90}}, {grey, []byte{90, 90, 90, 255}},
		{palette, []byte{255, 0, 0}}, {palette, []byte{76}},
		{transparent, []byte{10, 20, 30}}, {transparent, []byte{10, 20, 30, 0}}, {wide, []byte{10, 20, 30}},
	} {
		got := must(interop.FromImage(c.picture, len(c.want)))
		assert.Equal(t, tensor.Shape{1, 1, len(c.want)}, got.Shape())
		assert.Equal(t, c.want, got.Bytes())
	}
}

func TestImageRoundTrip(t *testing.T) {
	pixels := []uint8{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24}
	for _, channels := range []int{1, 3, 4} {
		original := must(tensor.FromSlice(pixels, 2, 12/channels, channels))
		again := must(interop.FromImage(must(interop.ToImage(original)), channels))
		assert.Equal(t, original.Shape(), again.Shape())
		assert.Equal(t, pixels, again.Bytes())
	}
	_, err := interop.ToImage(must(tensor.FromSlice(pixels, 3, 4, 2)))
	assert.ErrorIs(t, err, status.InvalidArgument)
}
