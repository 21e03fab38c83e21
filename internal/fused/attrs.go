// Package fused is the contract between the passes that make kfrt's own ops and the kernels that run them.
//
// Each op has, side by side: its name, its signature with its shape and cost, the positions of its inputs,
// and a struct of its attributes. A pass turns the struct into attributes with [Attrs], and a kernel gets it
// back with [Read], so neither spells an attribute's name.
//
// `kfrt opt` writes these ops into files that users keep. So an op never changes its meaning: it only gains
// attributes whose defaults mean what it did before.
package fused

import (
	"reflect"
	"strings"

	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

// A field's tag names its attribute. These types have rules of their own:
//
//	Activation    `attr:"name,alpha"`   two attributes; alpha may be left out
//	[]Activation  `attr:"names,alphas"` two lists
//	bool          `attr:"name,count"`   the length, 0 or 1, of a list that holds an optional input
//	window.Spec   `attr:"window"`       the strides, dilations and padding of a channels-last image
//
// The fields of an embedded struct count as the outer one's.
func eachField(op reflect.Value, visit func(field any, name, second string) error) error {
	for _, field := range reflect.VisibleFields(op.Type()) {
		tag, isAttr := field.Tag.Lookup("attr")
		if !isAttr {
			continue
		}
		name, second, _ := strings.Cut(tag, ",")
		if err := visit(op.FieldByIndex(field.Index).Addr().Interface(), name, second); err != nil {
			return err
		}
	}
	return nil
}

// Attrs returns the attributes of one of this package's structs.
func Attrs[T any](op T) opmeta.Attrs {
	attrs := opmeta.Attrs{}
	_ = eachField(reflect.ValueOf(&op).Elem(), func(field any, name, second string) error {
		switch field := field.(type) {
		case *Activation:
			field.write(attrs, name, second)
		case *[]Activation:
			writeActivations(attrs, *field, name, second)
		case *window.Spec:
			field.SetAttrs(attrs)
		case *bool:
			writeBool(attrs, *field, name, second == "count")
		default:
			attrs.Set(name, reflect.ValueOf(field).Elem().Interface())
		}
		return nil
	})
	return attrs
}

// Read undoes [Attrs]. A field whose attribute the op lacks stays zero.
func Read[T any](attrs opmeta.Attrs) (op T, err error) {
	err = eachField(reflect.ValueOf(&op).Elem(), func(field any, name, second string) (err error) {
		if spec, isWindow := field.(*window.Spec); isWindow {
			*spec, err = window.ReadSpec(attrs, 2)
			return err
		}
		if attrs[name] == nil {
			return nil
		}
		switch field := field.(type) {
		case *Activation:
			*field, err = ParseActivation(string(attrs[name].GetS()), attrs[second].GetF())
		case *[]Activation:
			*field, err = readActivations(attrs, name, second)
		case *bool:
			*field, err = readBool(attrs, name, second == "count")
		default:
			err = attrs.Get(name, field)
		}
		return err
	})
	return op, err
}

func writeBool(attrs opmeta.Attrs, value bool, name string, isCount bool) {
	switch {
	case !isCount:
		attrs.Set(name, value)
	case value:
		attrs.Set(name, 1)
	default:
		attrs.Set(name, 0)
	}
}

func readBool(attrs opmeta.Attrs, name string, isCount bool) (bool, error) {
	if !isCount {
		return attrs[name].GetB(), nil
	}
	count := attrs[name].GetI()
	if count > 1 {
		return false, status.Errorf(status.InvalidArgument, "%s must be 0 or 1, got %d", name, count)
	}
	return count == 1, nil
}

// shapeOf makes a shape function of one that takes the op's attributes. Those that are malformed tell nothing.
func shapeOf[T any](infer func(op T, c *opmeta.ShapeContext) opmeta.Fact) opmeta.ShapeFunc {
	return func(c *opmeta.ShapeContext) opmeta.Fact {
		op, err := Read[T](c.Attrs)
		if err != nil {
			return opmeta.Fact{}
		}
		return infer(op, c)
	}
}
