package opmeta

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/tfpb"
)

// Format returns a value as one line of text for people. Strings are quoted, and a
// tensor shows only its type and shape.
func Format(v *tfpb.AttrValue) string {
	switch x := v.GetValue().(type) {
	case *tfpb.AttrValue_S:
		return formatString(x.S)
	case *tfpb.AttrValue_I:
		return sprint(x.I)
	case *tfpb.AttrValue_F:
		return sprint(x.F)
	case *tfpb.AttrValue_B:
		return sprint(x.B)
	case *tfpb.AttrValue_Type:
		return formatType(x.Type)
	case *tfpb.AttrValue_Shape:
		return formatShape(x.Shape)
	case *tfpb.AttrValue_Tensor:
		return formatTensor(x.Tensor)
	case *tfpb.AttrValue_Func:
		return formatFunc(x.Func)
	case *tfpb.AttrValue_Placeholder:
		return "$" + formatName(x.Placeholder)
	}
	l := v.GetList()
	return "[" + strings.Join(slices.Concat(
		each(l.GetS(), formatString), each(l.GetI(), sprint), each(l.GetF(), sprint), each(l.GetB(), sprint),
		each(l.GetType(), formatType), each(l.GetShape(), formatShape), each(l.GetTensor(), formatTensor),
		each(l.GetFunc(), formatFunc),
	), ", ") + "]"
}

// String lists the attributes in order of name, each as [Format] gives it.
func (a Attrs) String() string {
	pair := func(name string) string { return formatName(name) + "=" + Format(a[name]) }
	return "{" + strings.Join(each(slices.Sorted(maps.Keys(a)), pair), ", ") + "}"
}

func sprint[T any](x T) string { return fmt.Sprint(x) }

func formatString(s []byte) string { return strconv.Quote(string(s)) }

// formatName quotes a name only if it has characters that need escaping.
func formatName(name string) string {
	if quoted := strconv.Quote(name); len(quoted) != len(name)+2 {
		return quoted
	}
	return name
}

func formatType(t tfpb.DataType) string { return dtypeOf(t).String() }

func formatShape(s *tfpb.TensorShapeProto) string {
	if s.GetUnknownRank() {
		return "[...]"
	}
	return "[" + strings.Join(each(s.GetDim(), func(d *tfpb.TensorShapeProto_Dim) string {
		if d.GetSize() == -1 {
			return "?"
		}
		return sprint(d.GetSize())
	}), ",") + "]"
}

func formatTensor(t *tfpb.TensorProto) string {
	return formatType(t.GetDtype()) + formatShape(t.GetTensorShape())
}

func formatFunc(f *tfpb.NameAttrList) string {
	if len(f.GetAttr()) == 0 {
		return "@" + formatName(f.GetName())
	}
	return "@" + formatName(f.GetName()) + Attrs(f.GetAttr()).String()
}
