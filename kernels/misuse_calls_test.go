package kernels_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// spoil makes one to three changes to a copy of a call.
func (m *misuser) spoil(call conformance.Call) conformance.Call {
	meta, _ := opmeta.Lookup(call.Op)
	call.Inputs = slices.Clone(call.Inputs)
	call.Attrs = maps.Collect(maps.All(meta.FillDefaults(call.Attrs)))
	for range pick(m.random, 1, 1, 2, 3) {
		switch choice := m.random.IntN(10); {
		case len(meta.Attrs) > 0 && (choice < 3 || len(call.Inputs) == 0):
			attr := pick(m.random, meta.Attrs...)
			call.Attrs.Set(attr.Name, m.attrValue(attr, call.Attrs[attr.Name]))
			m.fitInputs(&call, meta)
		case len(call.Inputs) == 0:
		case choice < 5:
			m.resizeTogether(call.Inputs)
		default:
			i := m.random.IntN(len(call.Inputs))
			call.Inputs[i] = m.spoilTensor(call.Inputs[i])
		}
	}
	return call
}

// guess makes a call that fits an op's signature, with small and mostly harmless arguments.
func (m *misuser) guess(op string) conformance.Call {
	meta, _ := opmeta.Lookup(op)
	call := conformance.Call{Op: op, Attrs: opmeta.Attrs{}}
	for _, attr := range meta.Attrs {
		switch {
		case attr.Kind == opmeta.KindType && !attr.IsList && attr.Allowed == nil:
			call.Attrs.Set(attr.Name, pick(m.random, tensor.Float32, tensor.Float32, tensor.Int64, tensor.String))
		case attr.Kind == opmeta.KindInt && !attr.IsList && attr.Default == nil:
			call.Attrs.Set(attr.Name, max(int(attr.Minimum), 1))
		case attr.Default == nil || m.random.IntN(4) == 0:
			call.Attrs.Set(attr.Name, m.attrValue(attr, attr.Default))
		}
	}
	for _, constraint := range pick(m.random, fallback.Default().Kernels(op)...) {
		if attr, ok := meta.Attr(constraint.Attr); ok && !attr.IsList {
			call.Attrs.Set(attr.Name, pick(m.random, constraint.DTypes...))
		}
	}
	call.Attrs = meta.FillDefaults(call.Attrs)
	m.fitInputs(&call, meta)
	return call
}

// fitInputs gives a call the count and the dtypes of inputs that its attributes ask for, if they make sense.
func (m *misuser) fitInputs(call *conformance.Call, meta *opmeta.Meta) {
	const mostInputs = 100
	dtypes, err := meta.InputTypes(call.Attrs)
	if err != nil || len(dtypes) > mostInputs {
		return
	}
	if len(meta.Inputs) > 0 && meta.Inputs[0].IsRef && len(dtypes) > 0 {
		dtypes[0] = tensor.Resource
	}
	side := pick(m.random, 1, 1, 2) // one size throughout makes it likelier that shapes agree
	inputs := make([]*tensor.Tensor, len(dtypes))
	for i, dtype := range dtypes {
		shape := slices.Repeat([]int{side}, pick(m.random, 0, 0, 1, 1, 1, 2))
		switch {
		case i >= len(call.Inputs) && dtype == tensor.Resource && m.random.IntN(2) == 0:
			inputs[i] = m.variable(call.Attrs, shape)
		case i >= len(call.Inputs) && dtype == tensor.Int32 && m.random.IntN(4) == 0:
			inputs[i] = reshaped(tensor.Scalar[int32](-1), shape) // an unknown shape or size
		case i >= len(call.Inputs):
			inputs[i] = m.tensorOf(dtype, shape)
		case call.Inputs[i].DType() != dtype:
			inputs[i] = m.tensorOf(dtype, call.Inputs[i].Shape())
		default:
			inputs[i] = call.Inputs[i]
		}
	}
	call.Inputs = inputs
}

// variable returns the handle of a new variable, of the dtype that an op with these attributes expects.
func (m *misuser) variable(attrs opmeta.Attrs, shape tensor.Shape) *tensor.Tensor {
	v := fallback.NewVariable("v")
	v.Assign(m.tensorOf(cmp.Or(tensor.DType(attrs["T"].GetType()), tensor.DType(attrs["dtype"].GetType())), shape).Retain())
	return tensor.NewHandle(tensor.Resource, v)
}

// resizeTogether changes one size wherever it occurs, which gets past the checks that shapes agree.
func (m *misuser) resizeTogether(inputs []*tensor.Tensor) {
	shape := pick(m.random, inputs...).Shape()
	if len(shape) == 0 {
		return
	}
	from := pick(m.random, shape...)
	to := m.size(from)
	for i, input := range inputs {
		inputs[i] = reshaped(input, withSize(input.Shape(), from, to))
	}
}

func withSize(shape tensor.Shape, from, to int) tensor.Shape {
	shape = slices.Clone(shape)
	for axis, size := range shape {
		if size == from {
			shape[axis] = to
		}
	}
	return shape
}

// attrValue returns a value of an attribute's kind, often near the old one, which may be nil.
func (m *misuser) attrValue(attr opmeta.AttrDef, old *tfpb.AttrValue) any {
	list := old.GetList()
	switch attr.Kind {
	case opmeta.KindInt:
		return oneOrList(m.random, attr, old.GetI(), list.GetI(), m.integer)
	case opmeta.KindFloat:
		return oneOrList(m.random, attr, old.GetF(), list.GetF(), func(float32) float32 { return float32(m.float()) })
	case opmeta.KindBool:
		return oneOrList(m.random, attr, old.GetB(), list.GetB(), func(b bool) bool { return !b })
	case opmeta.KindString:
		return oneOrList(m.random, attr, string(old.GetS()), listOf[string](old), func(s string) string {
			if choices := attr.Allowed.GetList().GetS(); len(choices) > 0 {
				return string(pick(m.random, choices...))
			}
			return m.text(s)
		})
	case opmeta.KindType:
		return oneOrList(m.random, attr, tensor.Float32, listOf[tensor.DType](old), func(tensor.DType) tensor.DType {
			if choices := attr.Allowed.GetList().GetType(); len(choices) > 0 {
				return tensor.DType(pick(m.random, choices...))
			}
			return m.dtype()
		})
	case opmeta.KindShape:
		return oneOrList(m.random, attr, tensor.PartialShape{}, listOf[tensor.PartialShape](old), func(shape tensor.PartialShape) tensor.PartialShape {
			return pick(m.random, tensor.PartialShape{}, tensor.Partial(), tensor.Partial(-1), tensor.Partial(m.spoilShape(shape.Dims)...))
		})
	case opmeta.KindTensor:
		return oneOrList(m.random, attr, nil, nil, func(*tensor.Tensor) *tensor.Tensor { return m.tensorOf(tensor.Float32, m.spoilShape(nil)) })
	default:
		return oneOrList(m.random, attr, opmeta.Func{}, nil, func(opmeta.Func) opmeta.Func { return opmeta.Func{Name: "missing"} })
	}
}

// listOf returns the elements of a list attribute, or nil for any other value.
func listOf[T any](value *tfpb.AttrValue) (list []T) {
	if err := (opmeta.Attrs{"list": value}).Get("list", &list); err != nil {
		return nil
	}
	return list
}

// oneOrList changes a single value, or else drops, adds or changes an element of a list.
func oneOrList[T any](random *rand.Rand, attr opmeta.AttrDef, one T, list []T, change func(T) T) any {
	if !attr.IsList {
		return change(one)
	}
	list = slices.Clone(list)
	switch choice := random.IntN(6); {
	case choice == 0 || len(list) == 0:
		return append(list, change(one))
	case choice == 1:
		return list[1:]
	default:
		i := random.IntN(len(list))
		list[i] = change(list[i])
		return list
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
