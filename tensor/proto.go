package tensor

import (
	"encoding/binary"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// FromProto copies a TensorProto into a new tensor. As in TensorFlow, a short list
// of values repeats its last one, and an empty list means zeros.
func FromProto(p *tfpb.TensorProto) (*Tensor, error) { return Decoder{}.FromProto(p) }

// FromProto is the package's [FromProto] under d's limit.
func (d Decoder) FromProto(p *tfpb.TensorProto) (*Tensor, error) {
	dtype := DType(p.GetDtype())
	if dtype == Invalid {
		return nil, status.Errorf(status.InvalidArgument, "the TensorProto has no dtype")
	}
	if !dtype.IsPlain() && dtype != String {
		return nil, status.Errorf(status.Unimplemented, "a TensorProto of dtype %v is not supported", dtype)
	}
	if p.GetTensorShape().GetUnknownRank() {
		return nil, status.Errorf(status.InvalidArgument, "the TensorProto's rank is unknown")
	}
	dims := make([]int64, len(p.GetTensorShape().GetDim()))
	for i, dim := range p.GetTensorShape().GetDim() {
		dims[i] = dim.GetSize()
	}
	t, err := d.budget().allocate(dtype, dims, 0)
	if err != nil {
		return nil, err
	}
	switch content := p.GetTensorContent(); {
	case len(content) == 0:
		fillFromLists(t, p)
	case dtype == String:
		if !splitStrings(Flat[string](t), content) {
			return nil, status.Errorf(status.InvalidArgument,
				"the TensorProto's content is not the strings of shape %v", t.Shape())
		}
	case len(content) != len(t.Bytes()):
		return nil, status.Errorf(status.InvalidArgument, "the TensorProto holds %d bytes, but %v%v takes %d",
			len(content), dtype, t.Shape(), len(t.Bytes()))
	default:
		copy(t.Bytes(), content)
		t.adoptFileBytes(false)
	}
	return t, nil
}

// splitStrings reads all the lengths as varints, and then all the bytes.
func splitStrings(out []string, content []byte) bool {
	lengths := content
	for range out {
		_, n := binary.Uvarint(content)
		if n <= 0 {
			return false
		}
		content = content[n:]
	}
	text := string(content)
	for i := range out {
		length, n := binary.Uvarint(lengths)
		if length > uint64(len(text)) {
			return false
		}
		out[i] = text[:length]
		text = text[length:]
		lengths = lengths[n:]
	}
	return text == ""
}

func fillFromLists(t *Tensor, p *tfpb.TensorProto) {
	if t.DType() == Float8E5M2 || t.DType() == Float8E4M3FN {
		fillNumbers[uint8](t, p.GetFloat8Val())
		return
	}
	switch t.DType().Storage() {
	case Float32:
		fillNumbers[float32](t, p.GetFloatVal())
	case Float64:
		fillNumbers[float64](t, p.GetDoubleVal())
	case Int8:
		fillNumbers[int8](t, p.GetIntVal())
	case Int16:
		fillNumbers[int16](t, p.GetIntVal())
	case Int32:
		fillNumbers[int32](t, p.GetIntVal())
	case Int64:
		fillNumbers[int64](t, p.GetInt64Val())
	case Uint8:
		fillNumbers[uint8](t, p.GetIntVal())
	case Uint16:
		fillNumbers[uint16](t, p.GetIntVal())
	case Uint32:
		fillNumbers[uint32](t, p.GetUint32Val())
	case Uint64:
		fillNumbers[uint64](t, p.GetUint64Val())
	case Float16:
		fillWith(t, len(p.GetHalfVal()), func(i int) F16 { return F16(p.HalfVal[i]) })
	case BFloat16:
		fillWith(t, len(p.GetHalfVal()), func(i int) BF16 { return BF16(p.HalfVal[i]) })
	case Bool:
		fillWith(t, len(p.GetBoolVal()), func(i int) bool { return p.BoolVal[i] })
	case String:
		fillWith(t, len(p.GetStringVal()), func(i int) string { return string(p.StringVal[i]) })
	case Complex64:
		parts := p.GetScomplexVal()
		fillWith(t, len(parts)/2, func(i int) complex64 { return complex(parts[2*i], parts[2*i+1]) })
	case Complex128:
		parts := p.GetDcomplexVal()
		fillWith(t, len(parts)/2, func(i int) complex128 { return complex(parts[2*i], parts[2*i+1]) })
	}
}

func fillNumbers[T, V Real](t *Tensor, values []V) {
	fillWith(t, len(values), func(i int) T { return T(values[i]) })
}

// fillWith sets the first n elements from value, and the rest to the last of those.
func fillWith[T any](t *Tensor, n int, value func(int) T) {
	out := Flat[T](t)
	n = min(n, len(out))
	if n == 0 {
		return
	}
	for i := range n {
		out[i] = value(i)
	}
	for i := n; i < len(out); i++ {
		out[i] = out[n-1]
	}
}

// Proto copies t into a TensorProto. Resources and variants are Go values that
// have no such form, so their protos hold only the dtype and the shape.
func (t *Tensor) Proto() *tfpb.TensorProto {
	p := &tfpb.TensorProto{Dtype: tfpb.DataType(t.DType()), TensorShape: &tfpb.TensorShapeProto{}}
	for _, size := range t.Shape() {
		p.TensorShape.Dim = append(p.TensorShape.Dim, &tfpb.TensorShapeProto_Dim{Size: int64(size)})
	}
	if t.DType() == String {
		for _, s := range Flat[string](t) {
			p.StringVal = append(p.StringVal, []byte(s))
		}
	} else if t.DType().IsPlain() {
		p.TensorContent = t.littleEndianBytes()
	}
	return p
}
