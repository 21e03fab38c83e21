package opmeta

import (
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// FromOpDef converts the signature of an op or a function. It drops descriptions and
// whatever else a Meta has no field for.
func FromOpDef(def *tfpb.OpDef) (*Meta, error) {
	m := &Meta{
		Name: def.GetName(), IsStateful: def.GetIsStateful(), IsCommutative: def.GetIsCommutative(),
		Inputs: each(def.GetInputArg(), argOf), Outputs: each(def.GetOutputArg(), argOf),
	}
	for _, attr := range def.GetAttr() {
		d := AttrDef{Name: attr.GetName()}
		s := scanner{rest: attr.GetType()}
		s.attrType(&d)
		if err := s.finish(); err != nil {
			return nil, status.Errorf(status.InvalidArgument, "attribute %q of %q: %w", d.Name, m.Name, err)
		}
		d.Default = attr.GetDefaultValue()
		d.Allowed = attr.GetAllowedValues()
		d.HasMinimum = attr.GetHasMinimum()
		d.Minimum = attr.GetMinimum()
		m.Attrs = append(m.Attrs, d)
	}
	for _, args := range [][]Arg{m.Inputs, m.Outputs} {
		for _, arg := range args {
			if arg.Type == tensor.Invalid && arg.TypeAttr == "" && arg.TypeListAttr == "" {
				return nil, status.Errorf(status.InvalidArgument, "argument %q of %q has no type", arg.Name, m.Name)
			}
		}
	}
	return m, nil
}

func argOf(a *tfpb.OpDef_ArgDef) Arg {
	return Arg{
		Name: a.GetName(), Type: dtypeOf(a.GetType()), TypeAttr: a.GetTypeAttr(), TypeListAttr: a.GetTypeListAttr(),
		NumberAttr: a.GetNumberAttr(), IsRef: a.GetIsRef() || a.GetType() > refOffset,
	}
}

// OpDef returns the signature as TensorFlow stores it.
func (m *Meta) OpDef() *tfpb.OpDef {
	return &tfpb.OpDef{
		Name: m.Name, IsStateful: m.IsStateful, IsCommutative: m.IsCommutative,
		InputArg: each(m.Inputs, Arg.proto), OutputArg: each(m.Outputs, Arg.proto), Attr: each(m.Attrs, AttrDef.proto),
	}
}

func (a Arg) proto() *tfpb.OpDef_ArgDef {
	return &tfpb.OpDef_ArgDef{
		Name: a.Name, Type: tfpb.DataType(a.Type), TypeAttr: a.TypeAttr, TypeListAttr: a.TypeListAttr,
		NumberAttr: a.NumberAttr, IsRef: a.IsRef,
	}
}

func (d AttrDef) proto() *tfpb.OpDef_AttrDef {
	return &tfpb.OpDef_AttrDef{
		Name: d.Name, Type: typeName(d.Kind, d.IsList), DefaultValue: d.Default, AllowedValues: d.Allowed,
		HasMinimum: d.HasMinimum, Minimum: d.Minimum,
	}
}
