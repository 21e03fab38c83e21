package tensorwire

import (
	"encoding/binary"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// lengthBytes is the size of the length that precedes each raw string.
const lengthBytes = 4

// FromRaw copies little-endian, row-major elements into a tensor of a checked shape.
func FromRaw(dtype tensor.DType, shape tensor.Shape, raw []byte, lease *budget.Lease) (*tensor.Tensor, error) {
	if dtype == tensor.String {
		return stringsFromRaw(shape, raw, lease)
	}
	if len(raw)%dtype.Size() != 0 || len(raw)/dtype.Size() != shape.Len() {
		return nil, status.Errorf(status.InvalidArgument, "%v%v has %d elements of %d bytes, but there are %d bytes",
			dtype, shape, shape.Len(), dtype.Size(), len(raw))
	}
	if err := lease.Reserve(len(raw), 1); err != nil {
		return nil, err
	}
	return tensor.FromProto(&tfpb.TensorProto{Dtype: tfpb.DataType(dtype), TensorShape: ShapeProto(shape), TensorContent: raw})
}

func stringsFromRaw(shape tensor.Shape, raw []byte, lease *budget.Lease) (*tensor.Tensor, error) {
	mismatch := func() error {
		return status.Errorf(status.InvalidArgument, "the bytes are not the %d strings of shape %v, each after a length of %d bytes",
			shape.Len(), shape, lengthBytes)
	}
	if shape.Len() > len(raw)/lengthBytes {
		return nil, mismatch()
	}
	if err := lease.Reserve(shape.Len(), tensor.String.Size()+len(raw)/max(shape.Len(), 1)); err != nil {
		return nil, err
	}
	t, err := tensor.New(tensor.String, shape...)
	if err != nil {
		return nil, err
	}
	texts := tensor.Flat[string](t)
	for i := range texts {
		if len(raw) < lengthBytes || uint64(binary.LittleEndian.Uint32(raw)) > uint64(len(raw)-lengthBytes) {
			return nil, mismatch()
		}
		end := lengthBytes + int(binary.LittleEndian.Uint32(raw))
		texts[i] = string(raw[lengthBytes:end])
		raw = raw[end:]
	}
	if len(raw) > 0 {
		return nil, mismatch()
	}
	return t, nil
}

// ToRaw returns a copy of t's elements as FromRaw reads them.
func ToRaw(t *tensor.Tensor, lease *budget.Lease) ([]byte, error) {
	if err := ReserveReply(t, lease); err != nil {
		return nil, err
	}
	if t.DType() != tensor.String {
		return t.Proto().GetTensorContent(), nil
	}
	var raw []byte
	for _, text := range tensor.Flat[string](t) {
		raw = binary.LittleEndian.AppendUint32(raw, uint32(len(text)))
		raw = append(raw, text...)
	}
	return raw, nil
}
