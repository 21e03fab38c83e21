package opmeta

import (
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// maxArgLen bounds N in "N * T", so that a corrupt attribute cannot exhaust memory.
const maxArgLen = 1 << 20

// Meta is all that is known of an op: its signature, and its [Behavior].
type Meta struct {
	Name            string
	Inputs, Outputs []Arg
	Attrs           []AttrDef
	// IsStateful marks an op that has a side effect or reads state. Passes never
	// fold or merge such nodes.
	IsStateful bool
	// IsCommutative marks an op whose inputs may be swapped.
	IsCommutative bool

	Behavior
}

// Arg is one named input or output, which stands for any number of tensors.
// Exactly one of Type, TypeAttr and TypeListAttr is set.
type Arg struct {
	Name         string
	Type         tensor.DType
	TypeAttr     string // the attribute that holds the type
	TypeListAttr string // the attribute that holds one type per tensor
	NumberAttr   string // the attribute that holds the count of tensors
	IsRef        bool
}

// AttrDef declares an attribute.
type AttrDef struct {
	Name   string
	Kind   Kind
	IsList bool
	// Default is nil if the attribute is required.
	Default *tfpb.AttrValue
	// Allowed lists the permitted strings or types. Nil permits all.
	Allowed *tfpb.AttrValue
	// Minimum bounds an int, or the length of a list.
	Minimum    int64
	HasMinimum bool
}

// Attr finds the declaration of an attribute.
func (m *Meta) Attr(name string) (*AttrDef, bool) {
	for i := range m.Attrs {
		if m.Attrs[i].Name == name {
			return &m.Attrs[i], true
		}
	}
	return nil, false
}

// InputTypes returns the type of each input tensor of a node with these attributes.
// A reference has the type of the tensor it refers to.
func (m *Meta) InputTypes(attrs Attrs) ([]tensor.DType, error) { return m.types(m.Inputs, attrs) }

// OutputTypes returns the type of each output tensor of a node with these attributes.
// A reference has the type of the tensor it refers to.
func (m *Meta) OutputTypes(attrs Attrs) ([]tensor.DType, error) { return m.types(m.Outputs, attrs) }

// ArgLen returns how many tensors one of the op's inputs or outputs stands for.
func (m *Meta) ArgLen(arg Arg, attrs Attrs) (int, error) {
	switch {
	case arg.TypeListAttr != "":
		types, err := lookup[[]tensor.DType](m, attrs, arg.TypeListAttr)
		return len(types), err
	case arg.NumberAttr != "":
		n, err := lookup[int](m, attrs, arg.NumberAttr)
		if err == nil && (n < 0 || n > maxArgLen) {
			return 0, status.Errorf(status.InvalidArgument,
				"attribute %q is %d, but must be between 0 and %d", arg.NumberAttr, n, maxArgLen)
		}
		return n, err
	}
	return 1, nil
}

func (m *Meta) types(args []Arg, attrs Attrs) ([]tensor.DType, error) {
	types := make([]tensor.DType, 0, len(args))
	for _, arg := range args {
		if arg.TypeListAttr != "" {
			list, err := lookup[[]tensor.DType](m, attrs, arg.TypeListAttr)
			if err != nil {
				return nil, err
			}
			types = append(types, list...)
			continue
		}
		n, err := m.ArgLen(arg, attrs)
		if err != nil {
			return nil, err
		}
		dtype := arg.Type
		if arg.TypeAttr != "" && n > 0 {
			if dtype, err = lookup[tensor.DType](m, attrs, arg.TypeAttr); err != nil {
				return nil, err
			}
		}
		for range n {
			types = append(types, dtype)
		}
	}
	return types, nil
}

// lookup reads an attribute, or its default.
func lookup[T any](m *Meta, attrs Attrs, name string) (x T, err error) {
	v, ok := attrs[name]
	if !ok {
		def, declared := m.Attr(name)
		if !declared || def.Default == nil {
			return x, missingAttr(name)
		}
		v = def.Default
	}
	err = decode(name, v, &x)
	return x, err
}
