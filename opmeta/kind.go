package opmeta

import (
	"slices"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// Kind is the type of an attribute, or of the elements of a list attribute.
type Kind uint8

// The kinds of attribute.
const (
	kindNone Kind = iota
	KindString
	KindInt
	KindFloat
	KindBool
	KindType
	KindShape
	KindTensor
	KindFunc
	kindPlaceholder
)

var kindNames = [...]string{"none", "string", "int", "float", "bool", "type", "shape", "tensor", "func", "placeholder"}

// String returns the kind's name in specs.
func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		k = kindNone
	}
	return kindNames[k]
}

func parseKind(name string) (Kind, bool) {
	i := slices.Index(kindNames[KindString:kindPlaceholder], name)
	return KindString + Kind(i), i >= 0
}

func typeName(k Kind, isList bool) string {
	if isList {
		return "list(" + k.String() + ")"
	}
	return k.String()
}

// kindOf returns a value's type. A value with nothing set is an empty list, which is
// how old writers store one.
func kindOf(v *tfpb.AttrValue) (k Kind, isList bool) {
	switch v.GetValue().(type) {
	case *tfpb.AttrValue_S:
		return KindString, false
	case *tfpb.AttrValue_I:
		return KindInt, false
	case *tfpb.AttrValue_F:
		return KindFloat, false
	case *tfpb.AttrValue_B:
		return KindBool, false
	case *tfpb.AttrValue_Type:
		return KindType, false
	case *tfpb.AttrValue_Shape:
		return KindShape, false
	case *tfpb.AttrValue_Tensor:
		return KindTensor, false
	case *tfpb.AttrValue_Func:
		return KindFunc, false
	case *tfpb.AttrValue_Placeholder:
		return kindPlaceholder, false
	}
	k, _ = listKind(v.GetList())
	return k, true
}

// listKind returns the kind and number of a list's elements.
func listKind(l *tfpb.AttrValue_ListValue) (Kind, int) {
	lengths := [...]int{
		KindString: len(l.GetS()), KindInt: len(l.GetI()), KindFloat: len(l.GetF()), KindBool: len(l.GetB()),
		KindType: len(l.GetType()), KindShape: len(l.GetShape()), KindTensor: len(l.GetTensor()), KindFunc: len(l.GetFunc()),
	}
	for k, n := range lengths {
		if n > 0 {
			return Kind(k), n
		}
	}
	return kindNone, 0
}

func checkKind(name string, v *tfpb.AttrValue, want Kind, wantList bool) error {
	k, isList := kindOf(v)
	if isList == wantList && (k == want || k == kindNone) {
		return nil
	}
	return status.Errorf(status.InvalidArgument, "attribute %q has type %s, want %s",
		name, typeName(k, isList), typeName(want, wantList))
}
