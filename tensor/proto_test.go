package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// storableTensors has a tensor of each dtype that files hold, and some awkward shapes.
func storableTensors(t testing.TB) []*tensor.Tensor {
	matrix, err := tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	require.NoError(t, err)
	empty, err := tensor.New(tensor.String, 2, 0)
	require.NoError(t, err)
	return []*tensor.Tensor{
		matrix, empty, tensor.Scalar(-1.5), tensor.Vector(tensor.F16From(0.5)),
		tensor.Vector[int8](-1), tensor.Vector[int16](-2), tensor.Vector[int32](-3), tensor.Vector[int64](-1 << 60),
		tensor.Vector[uint8](255), tensor.Vector[uint16](2), tensor.Vector[uint32](3), tensor.Vector[uint64](1 << 63),
		tensor.Vector[complex64](1 + 2i), tensor.Vector(3 - 4i), tensor.Vector(true, false), tensor.Vector("", "a\x00b", "né"),
	}
}

func protoOf(t testing.TB, text string) *tfpb.TensorProto {
	p := new(tfpb.TensorProto)
	require.NoError(t, prototext.Unmarshal([]byte(text), p))
	return p
}

func TestProtoRoundTrip(t *testing.T) {
	for _, original := range append(storableTensors(t), tensor.Vector(tensor.BF16From(3))) {
		again, err := tensor.FromProto(original.Proto())
		require.NoError(t, err)
		assert.Equal(t, original.String(), again.String())
	}
}

func TestFromProtoReadsEveryForm(t *testing.T) {
	const three = " tensor_shape { dim { size: 3 } }"
	for text, want := range map[string]string{
		"dtype: DT_FLOAT float_val: [1, 2]" + three:                  "float32[3]{1, 2, 2}",
		"dtype: DT_INT64" + three:                                    "int64[3]{0, 0, 0}",
		"dtype: DT_UINT8 int_val: 200":                               "uint8[]{200}",
		"dtype: DT_BFLOAT16 half_val: 16256":                         "bfloat16[]{1}",
		"dtype: DT_COMPLEX64 scomplex_val: [1, 2]":                   "complex64[]{(1+2i)}",
		`dtype: DT_BOOL tensor_content: "\0\1\7"` + three:            "bool[3]{false, true, true}",
		`dtype: DT_STRING tensor_content: "\2\0\1abc"` + three:       `string[3]{"ab", "", "c"}`,
		`dtype: DT_INT16 tensor_content: "\1\0\0\1\377\377"` + three: "int16[3]{1, 256, -1}",
	} {
		got, err := tensor.FromProto(protoOf(t, text))
		require.NoError(t, err, text)
		assert.Equal(t, want, got.String())
	}
}

func TestFromProtoRefusals(t *testing.T) {
	for text, want := range map[string]status.Code{
		"":                  status.InvalidArgument,
		"dtype: DT_VARIANT": status.Unimplemented,
		"dtype: DT_FLOAT tensor_shape { unknown_rank: true }":                         status.InvalidArgument,
		"dtype: DT_FLOAT tensor_shape { dim { size: -1 } }":                           status.InvalidArgument,
		"dtype: DT_FLOAT tensor_shape { dim { size: 1099511627776 } } float_val: 1.0": status.ResourceExhausted,
		`dtype: DT_FLOAT tensor_content: "abc"`:                                       status.InvalidArgument,
		`dtype: DT_STRING tensor_content: "\5abc"`:                                    status.InvalidArgument,
	} {
		_, err := tensor.FromProto(protoOf(t, text))
		assert.ErrorIs(t, err, want, text)
	}
}

func FuzzFromProto(f *testing.F) {
	for _, seed := range storableTensors(f) {
		data, err := proto.Marshal(seed.Proto())
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var p tfpb.TensorProto
		if proto.Unmarshal(data, &p) != nil {
			return
		}
		if decoded, err := (tensor.Decoder{MaxBytes: 1 << 16}).FromProto(&p); err == nil {
			again, err := tensor.FromProto(decoded.Proto())
			require.NoError(t, err)
			assert.Equal(t, decoded.String(), again.String())
		}
	})
}
