package tensorjson_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/serving/internal/tensorjson"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func lease() *budget.Lease { return budget.New(64 << 20).Lease() }

// read reads a text as the protocols do: it passes over the value first.
func read(text []byte, dtype tensor.DType) (*tensor.Tensor, error) {
	whole := tensorjson.NewScanner(text)
	s := whole.Defer()
	b, err := tensorjson.NewBuilder(dtype, lease())
	if err != nil {
		return nil, err
	}
	b.Expect(s)
	b.Read(s)
	whole.Fail(s.End())
	if err := whole.End(); err != nil {
		return nil, err
	}
	return b.Tensor(b.Shape())
}

func write(t *testing.T, x *tensor.Tensor) string {
	w, err := tensorjson.NewWriter(x, false, lease())
	require.NoError(t, err)
	return string(w.AppendNested(nil))
}

func TestReadAndWrite(t *testing.T) {
	for _, c := range []struct {
		dtype      tensor.DType
		text, want string
	}{
		{tensor.Float32, "\uFEFF [ [1, 2.5],\r\n\t[-3e2, 0.1] ] ", `[[1.0,2.5],[-300.0,0.1]]`},
		{tensor.Float32, `[NaN,Infinity,-Infinity,-0,1e-60]`, `[NaN,Infinity,-Infinity,-0.0,0.0]`},
		{tensor.Float32, `[100000,9000000,0.00003,0.66907406,1234567,3.4028235e38]`, `[100000.0,9e+06,3e-05,0.669074059,1234567.0,3.40282347e+38]`},
		{tensor.Float64, `[0.1,0.1234567,1E300]`, `[0.1,0.1234567,1e+300]`},
		{tensor.Float64, `0.30000000000000004`, `0.30000000000000004`},
		{tensor.Float16, `[0.5,65504]`, `[0.5,65504.0]`},
		{tensor.BFloat16, `[1.001]`, `[1.0]`},
		{tensor.Int8, `[-128,127]`, `[-128,127]`},
		{tensor.Int64, `[-9223372036854775808,9007199254740993]`, `[-9223372036854775808,9007199254740993]`},
		{tensor.Uint64, `18446744073709551615`, `18446744073709551615`},
		{tensor.Bool, `[true,false]`, `[true,false]`},
		{tensor.Int32, `[[],[]]`, `[[],[]]`},
		{tensor.String, `["a],[b", "\\", "\"\u00e9\ud83d\ude00\n", ""]`, `["a],[b","\\","\"é😀\n",""]`},
		{tensor.String, `[{"b64":"aGk="}, { "b64" : "_-8" }]`, `["hi",{"b64":"/+8="}]`},
	} {
		got, err := read([]byte(c.text), c.dtype)
		if assert.NoError(t, err, c.text) {
			assert.Equal(t, c.want, write(t, got))
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		dtype      tensor.DType
		text, want string
	}{
		{tensor.Float32, ` `, "The document is empty"},
		{tensor.Float32, `[1, "x"]`, `JSON Value: "x" Type: String is not of expected type: float`},
		{tensor.Float32, `[null]`, "Type: Null"},
		{tensor.Float32, `[1,]`, "Invalid value. at offset: 3"},
		{tensor.Float32, `[01]`, "Invalid value"},
		{tensor.Float32, `[1.]`, "Invalid value"},
		{tensor.Float32, `[1e]`, "Invalid value"},
		{tensor.Float32, `[1 2]`, "Missing a comma"},
		{tensor.Float32, `[[1]`, "Missing a closing bracket"},
		{tensor.Float32, `[1] 2`, "must not be followed"},
		{tensor.Float32, `[1e39]`, "out of the range of float32"},
		{tensor.Float16, `[70000]`, "out of the range of float16"},
		{tensor.Float32, `[[1,2],[3]]`, "unexpected size: 1 at level: 1 expected size: 2"},
		{tensor.Float32, `[[1],2]`, "Number at unexpected level: 1"},
		{tensor.Float32, `[1,[2]]`, "Array is not of expected type"},
		{tensor.Float32, `[[],[[]]]`, "Type: Array"},
		{tensor.Float32, strings.Repeat("[", 1e5) + strings.Repeat("]", 1e5), "nest more than 64 deep"},
		{tensor.Int32, `[1.0]`, "1.0 Type: Number is not of expected type: int32"},
		{tensor.Uint8, `[256]`, "out of the range of uint8"},
		{tensor.Uint8, `[-1]`, "out of the range of uint8"},
		{tensor.Int64, `[9223372036854775808]`, "out of the range of int64"},
		{tensor.Bool, `[1]`, "expected type: bool"},
		{tensor.String, "[\"caf\xe9\"]", "is not UTF-8"},
		{tensor.String, `["\x"]`, "JSON Parse error"},
		{tensor.String, `["open]`, "closing quotation mark"},
		{tensor.String, `[{"b64":"!"}]`, "Unable to base64 decode"},
		{tensor.String, `[{"b64":"","x":1}]`, "Type: Object"},
	} {
		_, err := read([]byte(c.text), c.dtype)
		assert.ErrorIs(t, err, status.InvalidArgument, "%.40s", c.text)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestHugeTextIsRefusedBeforeItIsWritten(t *testing.T) {
	empty, err := tensor.New(tensor.Float32, 1<<30, 0)
	require.NoError(t, err)
	_, err = tensorjson.NewWriter(empty, false, lease())
	assert.ErrorIs(t, err, budget.ErrTooLarge)
}

func checkAgainstStrconv(t *testing.T, text string) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
		want, wantErr := strconv.ParseFloat(text, 8*dtype.Size())
		got, err := read([]byte(text), dtype)
		require.Equal(t, wantErr == nil, err == nil, text)
		if err != nil {
			continue
		}
		wanted := tensor.Scalar(want)
		if dtype == tensor.Float32 {
			wanted = tensor.Scalar(float32(want))
		}
		require.Equal(t, wanted.Bytes(), got.Bytes(), text)
		padded, err := read([]byte("["+text+strings.Repeat(" ", 40)+"]"), dtype) // Far from the end, there is a faster path.
		require.NoError(t, err, text)
		require.Equal(t, wanted.Bytes(), padded.Bytes(), text)
		again, err := read([]byte(write(t, got)), dtype)
		require.NoError(t, err, text)
		require.Equal(t, got.Bytes(), again.Bytes(), text)
	}
}

func TestFloatsRoundCorrectlyAndSurviveWriting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		low := math.Float32frombits(random.Uint32N(0x7f7fffff))
		midpoint := (float64(low) + float64(math.Nextafter32(low, math.MaxFloat32))) / 2
		checkAgainstStrconv(t, strconv.FormatFloat(-float64(low), 'g', -1, 64))
		checkAgainstStrconv(t, strconv.FormatFloat(float64(low), 'f', random.IntN(30), 32))
		checkAgainstStrconv(t, big.NewFloat(midpoint).Text('e', 14+random.IntN(12)))
		plain := float32(random.NormFloat64() * math.Pow10(random.IntN(20)-12))
		between := (float64(plain) + float64(math.Nextafter32(plain, 0))) / 2
		checkAgainstStrconv(t, strconv.FormatFloat(float64(plain), 'f', random.IntN(27), 64))
		checkAgainstStrconv(t, strconv.FormatFloat(between, 'f', 8+random.IntN(19), 64))
		checkAgainstStrconv(t, fmt.Sprintf("%d.%de%d", random.IntN(1000), random.Uint64(), random.IntN(700)-350))
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{`[[1.5e3,-0],[NaN,2]]`, `["a\n",{"b64":"aGk"}]`, `{"a":[true,null]}`, `16777217.000000001`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		s := tensorjson.NewScanner(text)
		isNumber := s.Peek() == tensorjson.Number
		s.Skip()
		isOurs := strings.ContainsAny(string(text), "NI\uFEFF") || !utf8.Valid(text) || len(text) > 2*tensorjson.MaxDepth
		if !isOurs {
			require.Equal(t, json.Valid(text), s.End() == nil, "%v", s.Err())
			if isNumber && s.Err() == nil {
				checkAgainstStrconv(t, strings.TrimSpace(string(text)))
			}
		}
		if _, err := read(slices.Concat([]byte("["), text, bytes.Repeat([]byte(" "), 40), []byte("]")), tensor.Float32); err == nil && !isOurs {
			require.True(t, json.Valid(slices.Concat([]byte("["), text, []byte("]"))))
		}
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Int16, tensor.Uint64, tensor.Bool, tensor.String} {
			if got, err := read(text, dtype); err == nil {
				require.NoError(t, s.End())
				again, err := read([]byte(write(t, got)), dtype)
				require.NoError(t, err)
				require.Equal(t, got.Summarize(1000), again.Summarize(1000))
			}
		}
	})
}

// BenchmarkReadFloats reads a picture as Python's json module writes it, and as shorter numbers.
func BenchmarkReadFloats(b *testing.B) {
	for _, c := range []struct {
		name      string
		precision int
		dtype     tensor.DType
	}{{"python", -1, tensor.Float32}, {"4places", 4, tensor.Float32}, {"python-float64", -1, tensor.Float64}} {
		random := rand.New(rand.NewPCG(1, 2))
		number := func() string {
			return strconv.FormatFloat(float64(float32(random.NormFloat64())), 'f', c.precision, 64)
		}
		pixels := make([]string, 224*224)
		for i := range pixels {
			pixels[i] = fmt.Sprintf("[%s, %s, %s]", number(), number(), number())
		}
		text := []byte("[" + strings.Join(pixels, ", ") + "]")
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := read(text, c.dtype); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
