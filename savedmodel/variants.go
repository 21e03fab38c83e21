package savedmodel

import (
	"context"
	"encoding/binary"
	"errors"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// List is a tensor list that a checkpoint holds, as the element of a scalar variant tensor.
type List struct {
	ItemDType tensor.DType
	ItemShape tensor.PartialShape
	// MaxLen is -1 if the list may grow without bound.
	MaxLen int32
	// Items has nil for each that was never set.
	Items []*tensor.Tensor
}

// Optional is an optional value that a checkpoint holds, as the element of a scalar variant tensor.
type Optional struct {
	// Components is empty if there is no value.
	Components []*tensor.Tensor
}

// readVariant reads a length as a varint, a message of that length, and four bytes of a running checksum. The
// entry's checksum covers the same, but with the length as a fixed-size integer.
func (c *checkpoint) readVariant(ctx context.Context, e *entry) error {
	const runningChecksumBytes = 4
	if len(e.shape) > 0 {
		return status.Errorf(status.Unimplemented, "variable %q holds variants of shape %v; only a scalar can be restored", e.name, e.shape)
	}
	data, err := c.readAll(ctx, e)
	if err != nil {
		return err
	}
	var length [1]uint64
	rest, ok := readVarints(data, length[:])
	if !ok || len(rest) < runningChecksumBytes || length[0] != uint64(len(rest)-runningChecksumBytes) {
		return e.damaged("the length of its variant is malformed")
	}
	if err := c.verify(e, extendChecksum(extendChecksum(0, c.byteOrder().AppendUint64(nil, length[0])), rest)); err != nil {
		return err
	}
	var message tfpb.VariantTensorDataProto
	if err := (proto.UnmarshalOptions{RecursionLimit: maxNesting}).Unmarshal(rest[:length[0]], &message); err != nil {
		return e.damaged("its variant is malformed")
	}
	tensors, err := variantTensors(&message)
	if err != nil {
		return status.Annotate(err, "variable %q", e.name)
	}
	var value any
	switch message.GetTypeName() {
	case "tensorflow::TensorList":
		if value, err = decodeList(message.GetMetadata(), tensors); err != nil {
			return e.damaged("%v", err)
		}
	case "tensorflow::data::Optional":
		value = &Optional{Components: tensors}
	default:
		return status.Errorf(status.Unimplemented, "variable %q holds a %q, which cannot be restored", e.name, message.GetTypeName())
	}
	e.value = tensor.NewHandle(tensor.Variant, value)
	return nil
}

func variantTensors(message *tfpb.VariantTensorDataProto) ([]*tensor.Tensor, error) {
	tensors := make([]*tensor.Tensor, len(message.GetTensors()))
	for i, packed := range message.GetTensors() {
		// TensorFlow writes every element, in a byte or more.
		const widestElement = 16
		decoder := tensor.Decoder{MaxBytes: widestElement * int64(proto.Size(packed))}
		var err error
		if tensors[i], err = decoder.FromProto(packed); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

var errMalformedList = errors.New("its list is malformed")

// decodeList reads varints: how many items are unset, their positions in order, the dtype and the greatest length.
// The items' shape follows.
func decodeList(metadata []byte, set []*tensor.Tensor) (*List, error) {
	unsetCount, size := binary.Uvarint(metadata)
	if size <= 0 || unsetCount > uint64(len(metadata)) {
		return nil, errMalformedList
	}
	numbers := make([]uint64, unsetCount+2)
	rest, ok := readVarints(metadata[size:], numbers)
	var shape tfpb.TensorShapeProto
	if !ok || proto.Unmarshal(rest, &shape) != nil {
		return nil, errMalformedList
	}
	list := &List{
		ItemDType: tensor.DType(min(numbers[unsetCount], math.MaxInt32)),
		ItemShape: partialShape(&shape),
		MaxLen:    int32(numbers[unsetCount+1]),
		Items:     make([]*tensor.Tensor, int(unsetCount)+len(set)),
	}
	unset := numbers[:unsetCount]
	for i := range list.Items {
		switch {
		case len(unset) > 0 && unset[0] == uint64(i):
			unset = unset[1:]
		case len(set) == 0:
			return nil, errMalformedList
		default:
			list.Items[i] = set[0]
			set = set[1:]
		}
	}
	return list, nil
}
