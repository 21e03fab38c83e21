package opmeta

import (
	"fmt"
	"slices"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// Attrs holds a node's attributes by name. It converts freely to and from the map in
// a NodeDef.
type Attrs map[string]*tfpb.AttrValue

// Func names a function, with the attributes that instantiate it.
type Func struct {
	Name  string
	Attrs Attrs
}

// Placeholder is, in the body of a generic function, the name of the function's
// attribute whose value an attribute takes.
type Placeholder string

// Padding is the "padding" attribute of convolutions and pooling.
type Padding uint8

// The kinds of padding.
const (
	PaddingValid Padding = iota
	PaddingSame
	PaddingExplicit
)

var paddingNames = []string{"VALID", "SAME", "EXPLICIT"}

// String returns the attribute's text.
func (p Padding) String() string {
	if int(p) >= len(paddingNames) {
		return fmt.Sprintf("padding(%d)", p)
	}
	return paddingNames[p]
}

// Set stores a Go value of any type that [Value] takes.
func (a Attrs) Set(name string, value any) { a[name] = Value(value) }

// Get reads an attribute into dst, which points to a string, bool, int, int32, int64,
// float32, float64, [tensor.DType], [tensor.PartialShape], *[tensor.Tensor], [Func] or
// [Padding], or to a slice of one of them. The error names an attribute that is
// missing, or whose value dst cannot hold.
func (a Attrs) Get(name string, dst any) error {
	v, ok := a[name]
	if !ok {
		return missingAttr(name)
	}
	return decode(name, v, dst)
}

func missingAttr(name string) error {
	return status.Errorf(status.InvalidArgument, "missing attribute %q", name)
}

func decode(name string, v *tfpb.AttrValue, dst any) error {
	l := v.GetList()
	switch dst.(type) {
	case *string, *[]string:
		return read(name, v, KindString, v.GetS(), l.GetS(), dst, total(func(s []byte) string { return string(s) }))
	case *Padding, *[]Padding:
		return read(name, v, KindString, v.GetS(), l.GetS(), dst, parsePadding)
	case *bool, *[]bool:
		return read(name, v, KindBool, v.GetB(), l.GetB(), dst, total(func(b bool) bool { return b }))
	case *int, *[]int:
		return read(name, v, KindInt, v.GetI(), l.GetI(), dst, narrow[int])
	case *int32, *[]int32:
		return read(name, v, KindInt, v.GetI(), l.GetI(), dst, narrow[int32])
	case *int64, *[]int64:
		return read(name, v, KindInt, v.GetI(), l.GetI(), dst, narrow[int64])
	case *float32, *[]float32:
		return read(name, v, KindFloat, v.GetF(), l.GetF(), dst, total(convert[float32, float32]))
	case *float64, *[]float64:
		return read(name, v, KindFloat, v.GetF(), l.GetF(), dst, total(convert[float32, float64]))
	case *tensor.DType, *[]tensor.DType:
		return read(name, v, KindType, v.GetType(), l.GetType(), dst, total(dtypeOf))
	case *tensor.PartialShape, *[]tensor.PartialShape:
		return read(name, v, KindShape, v.GetShape(), l.GetShape(), dst, shapeOf)
	case **tensor.Tensor, *[]*tensor.Tensor:
		return read(name, v, KindTensor, v.GetTensor(), l.GetTensor(), dst, tensor.FromProto)
	case *Func, *[]Func:
		return read(name, v, KindFunc, v.GetFunc(), l.GetFunc(), dst, total(funcOf))
	}
	return status.Errorf(status.InvalidArgument, "attribute %q cannot be read into a %T", name, dst)
}

// read converts one, if dst is a *T, or else each element of list.
func read[P, T any](name string, v *tfpb.AttrValue, k Kind, one P, list []P, dst any, from func(P) (T, error)) error {
	scalar, isScalar := dst.(*T)
	if err := checkKind(name, v, k, !isScalar); err != nil {
		return err
	}
	if isScalar {
		x, err := from(one)
		if err != nil {
			return status.Annotate(err, "attribute %q", name)
		}
		*scalar = x
		return nil
	}
	out := make([]T, len(list))
	for i, p := range list {
		var err error
		if out[i], err = from(p); err != nil {
			return status.Annotate(err, "attribute %q", name)
		}
	}
	*dst.(*[]T) = out
	return nil
}

// total adapts a conversion that cannot fail.
func total[P, T any](f func(P) T) func(P) (T, error) {
	return func(p P) (T, error) { return f(p), nil }
}

type number interface {
	~int | ~int32 | ~int64 | ~float32 | ~float64
}

func convert[From, To number](x From) To { return To(x) }

func narrow[T int | int32 | int64](n int64) (T, error) {
	if int64(T(n)) != n {
		return 0, status.Errorf(status.InvalidArgument, "%d does not fit in an %T", n, T(0))
	}
	return T(n), nil
}

func parsePadding(s []byte) (Padding, error) {
	i := slices.Index(paddingNames, string(s))
	if i < 0 {
		return 0, status.Errorf(status.InvalidArgument, "%q is not one of %v", s, paddingNames)
	}
	return Padding(i), nil
}

// refOffset separates the number of a reference type from that of the type it refers to.
const refOffset = 100

func dtypeOf(t tfpb.DataType) tensor.DType {
	if t > refOffset {
		t -= refOffset
	}
	return tensor.DType(t)
}

func funcOf(f *tfpb.NameAttrList) Func { return Func{Name: f.GetName(), Attrs: f.GetAttr()} }

func shapeOf(p *tfpb.TensorShapeProto) (tensor.PartialShape, error) {
	if p.GetUnknownRank() {
		return tensor.PartialShape{}, nil
	}
	dims := make([]int, len(p.GetDim()))
	for i, d := range p.GetDim() {
		n, err := narrow[int](d.GetSize())
		if err != nil || n < -1 {
			return tensor.PartialShape{}, status.Errorf(status.InvalidArgument, "a dimension cannot be %d", d.GetSize())
		}
		dims[i] = n
	}
	return tensor.PartialShape{Dims: dims, KnownRank: true}, nil
}
