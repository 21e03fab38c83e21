package parseops_test

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

func TestDecompressionStopsAtTheLimit(t *testing.T) {
	var compressed bytes.Buffer
	writer := zlib.NewWriter(&compressed)
	_, err := writer.Write(make([]byte, 600))
	require.NoError(t, cmp.Or(err, writer.Close()))

	env := kerneltest.NewEnvironment(t)
	env.Limits.TensorBytes = 1000
	decompress := func(copies int) kerneltest.Call {
		return kerneltest.Op("DecodeCompressed", tensor.Vector(slices.Repeat([]string{compressed.String()}, copies)...)).Attr("compression_type", "ZLIB").In(env)
	}
	decompress(1).Expect(t, tensor.Vector(strings.Repeat("\x00", 600)))
	decompress(2).ExpectError(t, status.ResourceExhausted, "element 1")
}

func TestParseTensorRefusesAHugeShape(t *testing.T) {
	serialized, err := proto.Marshal(&tfpb.TensorProto{
		Dtype: tfpb.DataType(tensor.Float32), TensorShape: &tfpb.TensorShapeProto{Dim: []*tfpb.TensorShapeProto_Dim{{Size: 1 << 40}}},
	})
	require.NoError(t, err)
	kerneltest.Op("ParseTensor", tensor.Scalar(string(serialized))).Attr("out_type", tensor.Float32).ExpectError(t, status.ResourceExhausted)
}

func TestDecodeRawMakesValidBooleans(t *testing.T) {
	kerneltest.Op("DecodeRaw", tensor.Scalar("\x00\x07")).Attr("out_type", tensor.Bool).Expect(t, tensor.Vector(false, true))
}

func decodeCSV(records ...string) kerneltest.Call {
	return kerneltest.Op("DecodeCSV", tensor.Vector(records...), tensor.Vector[int64](0), tensor.Vector[float32](0), tensor.Vector(""))
}

func FuzzDecodeCSV(f *testing.F) {
	f.Add(`1,"2.5","a ""b"", c"`)
	env := kerneltest.NewEnvironment(f)
	f.Fuzz(func(t *testing.T, record string) {
		if _, err := decodeCSV(record).In(env).Try(t); err != nil {
			require.ErrorIs(t, err, status.InvalidArgument)
		}
	})
}

func BenchmarkDecodeCSV(b *testing.B) {
	decodeCSV(slices.Repeat([]string{`1234,3.14159,"some text"`}, 256)...).Benchmark(b)
}
