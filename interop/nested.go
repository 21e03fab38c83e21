package interop

import (
	"reflect"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// elementKind ties the Go type of an element to its dtype.
type elementKind struct {
	goType reflect.Type
	flat   func(*tensor.Tensor) reflect.Value
}

func kindOf[T any]() elementKind {
	return elementKind{reflect.TypeFor[T](), func(t *tensor.Tensor) reflect.Value { return reflect.ValueOf(tensor.Flat[T](t)) }}
}

var elementKinds = map[tensor.DType]elementKind{
	tensor.Float16: kindOf[tensor.F16](), tensor.BFloat16: kindOf[tensor.BF16](),
	tensor.Float32: kindOf[float32](), tensor.Float64: kindOf[float64](),
	tensor.Complex64: kindOf[complex64](), tensor.Complex128: kindOf[complex128](),
	tensor.Int8: kindOf[int8](), tensor.Int16: kindOf[int16](), tensor.Int32: kindOf[int32](), tensor.Int64: kindOf[int64](),
	tensor.Uint8: kindOf[uint8](), tensor.Uint16: kindOf[uint16](), tensor.Uint32: kindOf[uint32](), tensor.Uint64: kindOf[uint64](),
	tensor.Bool: kindOf[bool](), tensor.String: kindOf[string](),
}

// maxEmptyRows bounds the lists that are spelled out for a tensor with no elements, whose other
// dimensions cost nothing and so may be huge.
const maxEmptyRows = 1 << 20

// FromNested copies a scalar, or slices and arrays nested to any depth such as a [][]float32, into a
// tensor. Rows must be equally long. An int becomes an int64.
func FromNested(value any) (*tensor.Tensor, error) {
	root := reflect.ValueOf(value)
	if !root.IsValid() {
		return nil, status.Errorf(status.InvalidArgument, "a tensor cannot be made of nil")
	}
	var shape tensor.Shape
	element := root.Type()
	for first := root; isList(element) && len(shape) <= tensor.MaxRank; element = element.Elem() {
		shape = append(shape, first.Len())
		if first.Len() > 0 {
			first = first.Index(0)
		} else {
			first = reflect.Zero(element.Elem())
		}
	}
	dtype := dtypeOf(element)
	if dtype == tensor.Invalid {
		return nil, status.Errorf(status.InvalidArgument, "a tensor cannot hold the elements of a %T", value)
	}
	t, err := tensor.New(dtype, shape...)
	if err != nil {
		return nil, err
	}
	if err := flatten(elementKinds[dtype].flat(t), root, shape); err != nil {
		return nil, err
	}
	return t, nil
}

func isList(t reflect.Type) bool { return t.Kind() == reflect.Slice || t.Kind() == reflect.Array }

func dtypeOf(element reflect.Type) tensor.DType {
	if element == reflect.TypeFor[int]() {
		return tensor.Int64
	}
	for dtype, kind := range elementKinds {
		if kind.goType == element {
			return dtype
		}
	}
	return tensor.Invalid
}

func flatten(out, value reflect.Value, shape tensor.Shape) error {
	switch {
	case len(shape) == 0:
		out.Index(0).Set(value.Convert(out.Type().Elem()))
	case value.Len() != shape[0]:
		return errRagged(value.Len(), shape[0])
	case value.Type() == out.Type():
		reflect.Copy(out, value)
	default:
		stride := shape[1:].Len()
		for i := range shape[0] {
			if err := flatten(out.Slice(i*stride, (i+1)*stride), value.Index(i), shape[1:]); err != nil {
				return err
			}
		}
	}
	return nil
}

func errRagged(got, want int) error {
	return status.Errorf(status.InvalidArgument, "a row has %d elements where the first has %d; a tensor's rows must be equally long", got, want)
}

// ToNested returns t as slices nested as deep as its rank, such as a [][]float32, or as a plain
// value if it is a scalar. The innermost slices share t's memory.
func ToNested(t *tensor.Tensor) (any, error) {
	if err := checkNestable(t); err != nil {
		return nil, err
	}
	flat := elementKinds[t.DType()].flat(t)
	if t.Rank() == 0 {
		return flat.Index(0).Interface(), nil
	}
	for axis := t.Rank() - 1; axis > 0; axis-- {
		count, size := t.Shape()[:axis].Len(), t.Dim(axis)
		rows := reflect.MakeSlice(reflect.SliceOf(flat.Type()), count, count)
		for i := range count {
			rows.Index(i).Set(flat.Slice3(i*size, (i+1)*size, (i+1)*size))
		}
		flat = rows
	}
	return flat.Interface(), nil
}

func checkNestable(t *tensor.Tensor) error {
	if t == nil {
		return errNilTensor
	}
	if _, ok := elementKinds[t.DType()]; !ok {
		return status.Errorf(status.InvalidArgument, "a %v tensor holds handles, not data", t.DType())
	}
	for axis := range t.Rank() {
		if t.Dim(axis) == 0 && t.Shape()[:axis].Len() > maxEmptyRows {
			return status.Errorf(status.ResourceExhausted, "shape %v has more than %d empty rows", t.Shape(), maxEmptyRows)
		}
	}
	return nil
}
