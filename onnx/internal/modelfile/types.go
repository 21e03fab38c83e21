package modelfile

import (
	"strings"

	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

var dtypes = map[onnxpb.ElementType]tensor.DType{
	onnxpb.ElementType_FLOAT:      tensor.Float32,
	onnxpb.ElementType_DOUBLE:     tensor.Float64,
	onnxpb.ElementType_FLOAT16:    tensor.Float16,
	onnxpb.ElementType_BFLOAT16:   tensor.BFloat16,
	onnxpb.ElementType_INT8:       tensor.Int8,
	onnxpb.ElementType_INT16:      tensor.Int16,
	onnxpb.ElementType_INT32:      tensor.Int32,
	onnxpb.ElementType_INT64:      tensor.Int64,
	onnxpb.ElementType_UINT8:      tensor.Uint8,
	onnxpb.ElementType_UINT16:     tensor.Uint16,
	onnxpb.ElementType_UINT32:     tensor.Uint32,
	onnxpb.ElementType_UINT64:     tensor.Uint64,
	onnxpb.ElementType_COMPLEX64:  tensor.Complex64,
	onnxpb.ElementType_COMPLEX128: tensor.Complex128,
	onnxpb.ElementType_BOOL:       tensor.Bool,
	onnxpb.ElementType_STRING:     tensor.String,
}

// DType returns the dtype of an element type, or Unimplemented if tensors have none.
func DType(element onnxpb.ElementType) (tensor.DType, error) {
	if dtype, ok := dtypes[element]; ok {
		return dtype, nil
	}
	if _, isKnown := onnxpb.ElementType_name[int32(element)]; !isKnown || element == onnxpb.ElementType_UNDEFINED {
		return tensor.Invalid, status.Errorf(status.InvalidArgument, "%d is not an element type", element)
	}
	return tensor.Invalid, status.Errorf(status.Unimplemented, "the element type %s is not supported here", strings.ToLower(element.String()))
}

// Packed is an integer type of which a file holds several to a byte. In memory each takes a byte.
type Packed struct {
	DType tensor.DType
	Bits  int
}

// PackedTypes lists the packed types.
var PackedTypes = map[onnxpb.ElementType]Packed{
	onnxpb.ElementType_INT4:  {tensor.Int8, 4},
	onnxpb.ElementType_UINT4: {tensor.Uint8, 4},
	onnxpb.ElementType_INT2:  {tensor.Int8, 2},
	onnxpb.ElementType_UINT2: {tensor.Uint8, 2},
}

// unpack spreads data over the elements of dst. A byte's low bits come first.
func (p Packed) unpack(dst, data []byte) {
	perByte := 8 / p.Bits
	for i := range dst {
		atTop := data[i/perByte] << (8 - p.Bits - i%perByte*p.Bits)
		if p.DType == tensor.Int8 {
			dst[i] = byte(int8(atTop) >> (8 - p.Bits))
		} else {
			dst[i] = atTop >> (8 - p.Bits)
		}
	}
}
