package tensorjson

import (
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/tensor"
)

// Writer writes one tensor, whole or row by row.
type Writer struct {
	shape         tensor.Shape
	appendElement func(out []byte, i int) []byte
}

// NewWriter reserves from lease what the text of t can take. A string is written as {"b64": "..."} if it is not
// UTF-8, and always if isBinary.
func NewWriter(t *tensor.Tensor, isBinary bool, lease *budget.Lease) (Writer, error) {
	w := Writer{shape: t.Shape()}
	switch t.DType() {
	case tensor.Float32:
		w.appendElement = each(t, func(out []byte, x float32) []byte { return AppendFloat(out, float64(x), 32) })
	case tensor.Float64:
		w.appendElement = each(t, func(out []byte, x float64) []byte { return AppendFloat(out, x, 64) })
	case tensor.Float16:
		w.appendElement = each(t, appendHalf[tensor.F16])
	case tensor.BFloat16:
		w.appendElement = each(t, appendHalf[tensor.BF16])
	case tensor.Int8:
		w.appendElement = each(t, appendSigned[int8])
	case tensor.Int16:
		w.appendElement = each(t, appendSigned[int16])
	case tensor.Int32:
		w.appendElement = each(t, appendSigned[int32])
	case tensor.Int64:
		w.appendElement = each(t, appendSigned[int64])
	case tensor.Uint8:
		w.appendElement = each(t, appendUnsigned[uint8])
	case tensor.Uint16:
		w.appendElement = each(t, appendUnsigned[uint16])
	case tensor.Uint32:
		w.appendElement = each(t, appendUnsigned[uint32])
	case tensor.Uint64:
		w.appendElement = each(t, appendUnsigned[uint64])
	case tensor.Bool:
		w.appendElement = each(t, strconv.AppendBool)
	case tensor.String:
		w.appendElement = each(t, func(out []byte, text string) []byte {
			if isBinary || !utf8.ValidString(text) {
				return appendBinary(out, text)
			}
			return AppendString(out, text)
		})
	default:
		return Writer{}, errNoJSON(t.DType())
	}
	const unit = 1024 // so that an int holds any size that a budget does
	return w, lease.Reserve(int(min(math.Ceil(textSize(t)/unit), math.MaxInt32)), unit)
}

// textSize estimates the bytes of t's text. An empty tensor can have any number of brackets, so it is a float.
func textSize(t *tensor.Tensor) float64 {
	size := float64(t.Len()) * float64(min(4*t.DType().Size()+2, 25))
	arrays := 1.0
	for _, dim := range t.Shape() {
		size += 3 * arrays
		arrays *= float64(dim)
	}
	if t.DType() == tensor.String {
		for _, text := range tensor.Flat[string](t) {
			size += 2 * float64(len(text))
		}
	}
	return size
}

func each[T any](t *tensor.Tensor, appendOne func([]byte, T) []byte) func([]byte, int) []byte {
	elements := tensor.Flat[T](t)
	return func(out []byte, i int) []byte { return appendOne(out, elements[i]) }
}

func appendHalf[T interface{ Float32() float32 }](out []byte, x T) []byte {
	return AppendFloat(out, float64(x.Float32()), 32)
}

func appendSigned[T tensor.Signed](out []byte, x T) []byte {
	return strconv.AppendInt(out, int64(x), 10)
}

func appendUnsigned[T tensor.Unsigned](out []byte, x T) []byte {
	return strconv.AppendUint(out, uint64(x), 10)
}

// AppendNested writes the tensor as arrays nested as deep as its rank.
func (w Writer) AppendNested(out []byte) []byte { return w.appendBlock(out, 0, w.shape) }

// AppendRow is AppendNested for one index of the first axis.
func (w Writer) AppendRow(out []byte, row int) []byte { return w.appendBlock(out, row, w.shape[1:]) }

// AppendFlat writes the elements as one array.
func (w Writer) AppendFlat(out []byte) []byte {
	return w.appendBlock(out, 0, tensor.Shape{w.shape.Len()})
}

// appendBlock writes the block with that index, of all those that have this shape.
func (w Writer) appendBlock(out []byte, index int, shape tensor.Shape) []byte {
	if len(shape) == 0 {
		return w.appendElement(out, index)
	}
	out = append(out, '[')
	for i := range shape[0] {
		out = w.appendBlock(Separate(out), index*shape[0]+i, shape[1:])
	}
	return append(out, ']')
}

// Separate writes a comma, unless an array or an object has only just been opened.
func Separate(out []byte) []byte {
	if last := out[len(out)-1]; last == '[' || last == '{' {
		return out
	}
	return append(out, ',')
}

// AppendKey begins a member of the object that is open.
func AppendKey(out []byte, key string) []byte { return append(AppendString(Separate(out), key), ':') }
