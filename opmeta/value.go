package opmeta

import (
	"fmt"

	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

type listValue = tfpb.AttrValue_ListValue

// Value makes an attribute value from any type that [Attrs.Get] reads, a
// [tensor.Shape], a [Placeholder], or a finished value. Any other type is a mistake
// in the program, and panics.
func Value(x any) *tfpb.AttrValue {
	v := new(tfpb.AttrValue)
	switch x := x.(type) {
	case *tfpb.AttrValue:
		return x
	case string:
		v.Value = &tfpb.AttrValue_S{S: []byte(x)}
	case Padding:
		return Value(x.String())
	case Placeholder:
		v.Value = &tfpb.AttrValue_Placeholder{Placeholder: string(x)}
	case bool:
		v.Value = &tfpb.AttrValue_B{B: x}
	case int:
		v.Value = &tfpb.AttrValue_I{I: int64(x)}
	case int32:
		v.Value = &tfpb.AttrValue_I{I: int64(x)}
	case int64:
		v.Value = &tfpb.AttrValue_I{I: x}
	case float32:
		v.Value = &tfpb.AttrValue_F{F: x}
	case float64:
		v.Value = &tfpb.AttrValue_F{F: float32(x)}
	case tensor.DType:
		v.Value = &tfpb.AttrValue_Type{Type: tfpb.DataType(x)}
	case tensor.Shape:
		return Value(tensor.PartialShape{Dims: x, KnownRank: true})
	case tensor.PartialShape:
		v.Value = &tfpb.AttrValue_Shape{Shape: shapeProto(x)}
	case *tensor.Tensor:
		v.Value = &tfpb.AttrValue_Tensor{Tensor: x.Proto()}
	case Func:
		v.Value = &tfpb.AttrValue_Func{Func: funcProto(x)}
	default:
		v.Value = &tfpb.AttrValue_List{List: listOf(x)}
	}
	return v
}

func listOf(x any) *listValue {
	switch x := x.(type) {
	case []string:
		return &listValue{S: each(x, func(s string) []byte { return []byte(s) })}
	case []Padding:
		return listOf(each(x, Padding.String))
	case []bool:
		return &listValue{B: each(x, func(b bool) bool { return b })}
	case []int:
		return &listValue{I: each(x, convert[int, int64])}
	case []int32:
		return &listValue{I: each(x, convert[int32, int64])}
	case []int64:
		return &listValue{I: each(x, convert[int64, int64])}
	case []float32:
		return &listValue{F: each(x, convert[float32, float32])}
	case []float64:
		return &listValue{F: each(x, convert[float64, float32])}
	case []tensor.DType:
		return &listValue{Type: each(x, convert[tensor.DType, tfpb.DataType])}
	case []tensor.PartialShape:
		return &listValue{Shape: each(x, shapeProto)}
	case []*tensor.Tensor:
		return &listValue{Tensor: each(x, (*tensor.Tensor).Proto)}
	case []Func:
		return &listValue{Func: each(x, funcProto)}
	}
	panic(fmt.Sprintf("opmeta: an attribute cannot hold a %T", x))
}

func each[From, To any](in []From, f func(From) To) []To {
	out := make([]To, len(in))
	for i, x := range in {
		out[i] = f(x)
	}
	return out
}

func funcProto(f Func) *tfpb.NameAttrList { return &tfpb.NameAttrList{Name: f.Name, Attr: f.Attrs} }

func shapeProto(s tensor.PartialShape) *tfpb.TensorShapeProto {
	return &tfpb.TensorShapeProto{
		UnknownRank: !s.KnownRank,
		Dim:         each(s.Dims, func(n int) *tfpb.TensorShapeProto_Dim { return &tfpb.TensorShapeProto_Dim{Size: int64(n)} }),
	}
}
