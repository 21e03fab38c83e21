package transport

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/status"
)

const (
	// maxMessageDepth is well above what any request needs.
	maxMessageDepth = 32
	// Roughly the memory of a message's struct, for each field that it declares and beside them, and of a
	// slice's or a string's header.
	fieldBytes, messageBytes, headerBytes = 24, 64, 24
)

// Unmarshal reserves the memory that a message will take, and then parses it. That can be a hundred times its
// length, because two bytes make an empty message.
func Unmarshal(data []byte, message proto.Message, lease *budget.Lease) error {
	descriptor := message.ProtoReflect().Descriptor()
	const unit = 1024 // so that an int holds any size that a budget does
	size := parsedSize(data, descriptor, maxMessageDepth)
	if err := lease.Reserve(int(min(size/unit+1, math.MaxInt32)), unit); err != nil {
		return err
	}
	options := proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxMessageDepth}
	if err := options.Unmarshal(data, message); err != nil {
		return status.Errorf(status.InvalidArgument, "the message is not a valid %s: %w", descriptor.Name(), err)
	}
	return nil
}

// parsedSize stops where the data is malformed or too deep, as parsing will.
func parsedSize(data []byte, descriptor protoreflect.MessageDescriptor, depth int) int64 {
	fields := descriptor.Fields()
	size := int64(messageBytes + fieldBytes*fields.Len())
	for len(data) > 0 && depth >= 0 {
		number, wireType, length := protowire.ConsumeField(data)
		if length < 0 {
			break
		}
		encoded := data[:length]
		data = data[length:]
		field := fields.ByNumber(number)
		if field == nil {
			continue
		}
		if wireType != protowire.BytesType {
			size += 8
			continue
		}
		_, _, tagLength := protowire.ConsumeTag(encoded)
		value, _ := protowire.ConsumeBytes(encoded[tagLength:])
		switch field.Kind() {
		case protoreflect.MessageKind:
			size += parsedSize(value, field.Message(), depth-1)
		case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.FloatKind, protoreflect.DoubleKind, protoreflect.BoolKind:
			size += headerBytes + int64(len(value))
		default:
			size += 8 * countVarints(value)
		}
	}
	return size
}

func countVarints(packed []byte) (count int64) {
	for _, b := range packed {
		count += int64(^b >> 7)
	}
	return count
}
