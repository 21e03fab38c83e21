package opmeta

import (
	"bytes"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// FillDefaults returns attrs with the defaults of the attributes it lacks. It never
// modifies attrs, and returns attrs itself if there is nothing to add.
func (m *Meta) FillDefaults(attrs Attrs) Attrs {
	full, copied := attrs, false
	for i := range m.Attrs {
		def := &m.Attrs[i]
		if _, ok := attrs[def.Name]; ok || def.Default == nil {
			continue
		}
		if !copied {
			full = make(Attrs, len(attrs)+len(m.Attrs)-i)
			copied = true
			maps.Copy(full, attrs)
		}
		full[def.Name] = def.Default
	}
	return full
}

// Validate checks a node's attributes against the signature: those with no default
// are present, and each has the right type and a permitted value. Placeholders, and
// attributes that the op does not declare, pass unchecked.
func (m *Meta) Validate(attrs Attrs) error {
	for i := range m.Attrs {
		def := &m.Attrs[i]
		if v, ok := attrs[def.Name]; ok {
			if err := def.check(v); err != nil {
				return err
			}
		} else if def.Default == nil {
			return status.Errorf(status.InvalidArgument, "op %s needs attribute %q", m.Name, def.Name)
		}
	}
	return nil
}

// check reports why v cannot be the attribute's value.
func (d *AttrDef) check(v *tfpb.AttrValue) error {
	if v.GetPlaceholder() != "" {
		return nil
	}
	if err := checkKind(d.Name, v, d.Kind, d.IsList); err != nil {
		return err
	}
	if _, n := listKind(v.GetList()); d.HasMinimum && d.IsList && int64(n) < d.Minimum {
		return status.Errorf(status.InvalidArgument, "attribute %q has %d elements, but needs at least %d",
			d.Name, n, d.Minimum)
	}
	if d.HasMinimum && !d.IsList && v.GetI() < d.Minimum {
		return status.Errorf(status.InvalidArgument, "attribute %q is %d, but must be at least %d",
			d.Name, v.GetI(), d.Minimum)
	}
	if d.Allowed != nil && !d.allows(v) {
		return status.Errorf(status.InvalidArgument, "attribute %q is %s, but must be one of %s",
			d.Name, Format(v), Format(d.Allowed))
	}
	return nil
}

func (d *AttrDef) allows(v *tfpb.AttrValue) bool {
	set := d.Allowed.GetList()
	badType := func(t tfpb.DataType) bool { return !slices.Contains(set.GetType(), tfpb.DataType(dtypeOf(t))) }
	badString := func(s []byte) bool {
		return !slices.ContainsFunc(set.GetS(), func(allowed []byte) bool { return bytes.Equal(allowed, s) })
	}
	switch {
	case d.IsList:
		return !slices.ContainsFunc(v.GetList().GetType(), badType) && !slices.ContainsFunc(v.GetList().GetS(), badString)
	case d.Kind == KindType:
		return !badType(v.GetType())
	case d.Kind == KindString:
		return !badString(v.GetS())
	}
	return true
}
