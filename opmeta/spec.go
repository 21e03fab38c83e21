package opmeta

import (
	"fmt"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

var (
	quantizedTypes = []tfpb.DataType{
		tfpb.DataType_DT_QINT8, tfpb.DataType_DT_QUINT8, tfpb.DataType_DT_QINT32,
		tfpb.DataType_DT_QINT16, tfpb.DataType_DT_QUINT16,
	}
	realTypes = []tfpb.DataType{
		tfpb.DataType_DT_FLOAT, tfpb.DataType_DT_DOUBLE, tfpb.DataType_DT_HALF, tfpb.DataType_DT_BFLOAT16,
		tfpb.DataType_DT_INT8, tfpb.DataType_DT_INT16, tfpb.DataType_DT_INT32, tfpb.DataType_DT_INT64,
		tfpb.DataType_DT_UINT8, tfpb.DataType_DT_UINT16, tfpb.DataType_DT_UINT32, tfpb.DataType_DT_UINT64,
	}
	numberTypes = append(append([]tfpb.DataType{tfpb.DataType_DT_COMPLEX64, tfpb.DataType_DT_COMPLEX128},
		realTypes...), quantizedTypes...)

	typeFamilies = map[string][]tfpb.DataType{
		"numbertype": numberTypes, "numerictype": numberTypes,
		"realnumbertype": realTypes, "realnumerictype": realTypes,
		"quantizedtype": quantizedTypes,
	}
)

// parseArg reads "name: [Ref(] [N *] TYPE [)]". It finds attributes in m, and gives
// those that count tensors a minimum of 1 unless they state their own.
func parseArg(m *Meta, spec string) (Arg, error) {
	s := scanner{rest: spec}
	arg := Arg{Name: s.word()}
	s.expect(":")
	typ := s.word()
	if typ == "Ref" && s.accept("(") {
		arg.IsRef, typ = true, s.word()
	}
	if s.accept("*") {
		arg.NumberAttr, typ = typ, s.word()
	}
	if arg.IsRef {
		s.expect(")")
	}
	if err := s.finish(); err != nil {
		return arg, err
	}
	if arg.NumberAttr != "" {
		def, ok := m.Attr(arg.NumberAttr)
		if !ok || def.Kind != KindInt || def.IsList {
			return arg, fmt.Errorf("%q is not an int attribute", arg.NumberAttr)
		}
		def.requireSome()
	}
	if dtype, ok := tensor.ParseDType(typ); ok {
		arg.Type = dtype
		return arg, nil
	}
	switch def, ok := m.Attr(typ); {
	case !ok || def.Kind != KindType:
		return arg, fmt.Errorf("%q is neither a type nor a type attribute", typ)
	case !def.IsList:
		arg.TypeAttr = typ
	case arg.NumberAttr != "":
		return arg, fmt.Errorf("%q is a list of types, and cannot be repeated", typ)
	default:
		arg.TypeListAttr = typ
		def.requireSome()
	}
	return arg, nil
}

// requireSome sets the implied minimum of 1, unless the default is to have none.
func (d *AttrDef) requireSome() {
	if d.HasMinimum {
		return
	}
	d.HasMinimum, d.Minimum = true, 1
	if d.Default != nil && d.check(d.Default) != nil {
		d.Minimum = 0
	}
}

// parseAttr reads "name: TYPE [>= MINIMUM] [= DEFAULT]".
func parseAttr(spec string) (AttrDef, error) {
	s := &scanner{rest: spec}
	def := AttrDef{Name: s.word()}
	s.expect(":")
	s.attrType(&def)
	if s.accept(">=") {
		def.HasMinimum, def.Minimum = true, s.integer()
		if !def.IsList && def.Kind != KindInt {
			s.failf("only an int or a list has a minimum")
		}
	}
	if s.accept("=") {
		def.Default = s.value(def.Kind, def.IsList)
	}
	if err := s.finish(); err != nil || def.Default == nil {
		return def, err
	}
	return def, def.check(def.Default)
}

func (s *scanner) attrType(def *AttrDef) {
	def.IsList = s.accept("list")
	if def.IsList {
		s.expect("(")
		defer s.expect(")")
	}
	if s.accept("{") {
		s.allowedSet(def)
		return
	}
	name := s.word()
	if kind, ok := parseKind(name); ok {
		def.Kind = kind
	} else if family, ok := typeFamilies[name]; ok {
		def.Kind, def.Allowed = KindType, typeList(family)
	} else {
		s.failf("%q is not an attribute type", name)
	}
}

func (s *scanner) allowedSet(def *AttrDef) {
	if s.atQuote() {
		def.Kind = KindString
		def.Allowed = Value(sequence(s, "}", s.quoted))
		return
	}
	types := make([]tfpb.DataType, 0, 16)
	for more := true; more; more = s.accept(",") {
		name := s.word()
		if dtype, ok := tensor.ParseDType(name); ok {
			types = append(types, tfpb.DataType(dtype))
		} else if family, ok := typeFamilies[name]; ok {
			types = append(types, family...)
		} else {
			s.failf("%q is not a type", name)
		}
	}
	s.expect("}")
	def.Kind, def.Allowed = KindType, typeList(types)
}

func typeList(types []tfpb.DataType) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_List{List: &listValue{Type: types}}}
}

// value reads a default.
func (s *scanner) value(kind Kind, isList bool) *tfpb.AttrValue {
	switch kind {
	case KindString:
		return oneOrList(s, isList, s.quoted)
	case KindInt:
		return oneOrList(s, isList, s.integer)
	case KindFloat:
		return oneOrList(s, isList, s.float)
	case KindBool:
		return oneOrList(s, isList, s.boolean)
	case KindType:
		return oneOrList(s, isList, s.dtype)
	}
	// The others are messages, in protobuf's text format.
	field := func() string { return kind.String() + "{" + s.braced() + "}" }
	if !isList {
		return unmarshal(s, field(), new(tfpb.AttrValue))
	}
	s.expect("[")
	list := new(listValue)
	for _, text := range sequence(s, "]", field) {
		proto.Merge(list, unmarshal(s, text, new(listValue)))
	}
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_List{List: list}}
}

func unmarshal[M proto.Message](s *scanner, text string, m M) M {
	if err := prototext.Unmarshal([]byte(text), m); err != nil {
		s.failf("bad default: %w", err)
	}
	return m
}

func oneOrList[T any](s *scanner, isList bool, item func() T) *tfpb.AttrValue {
	if !isList {
		return Value(item())
	}
	s.expect("[")
	return Value(sequence(s, "]", item))
}

// dtype reads a type as DT_FLOAT, float or float32.
func (s *scanner) dtype() tensor.DType {
	name := s.word()
	if t, ok := tfpb.DataType_value[name]; ok {
		return tensor.DType(t)
	}
	dtype, ok := tensor.ParseDType(name)
	if !ok {
		s.failf("%q is not a type", name)
	}
	return dtype
}
