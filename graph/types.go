package graph

import (
	"maps"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// maxListLen bounds the length of a list argument, so that a corrupt attribute cannot exhaust memory.
const maxListLen = 1 << 20

// IsSymbolic reports whether the node's outputs are known only by their names in a FunctionDef. Its
// output indices then count those names, each of which may stand for a whole list of tensors.
func (n *Node) IsSymbolic() bool { return n.symbols != nil }

// NumOutputs returns the number of outputs. Where the signature or the attributes do not tell, it
// counts up to the last output in use.
func (n *Node) NumOutputs() int {
	if count, ok := n.declaredOutputs(); ok {
		return count
	}
	count := 0
	for _, use := range n.uses {
		count = max(count, use.Source().Index+1)
	}
	return count
}

func (n *Node) declaredOutputs() (int, bool) {
	meta := n.Meta()
	if meta == nil || n.IsSymbolic() {
		return 0, false
	}
	return countTensors(meta.Outputs, n.attrs)
}

// DType returns the output's dtype, or [tensor.Invalid] if that is not known. A reference has the
// dtype of the tensor it refers to.
func (o Output) DType() tensor.DType { return baseType(o.typeAttr().GetType()) }

// IsRef reports whether the output is a reference to a TensorFlow 1 variable.
func (o Output) IsRef() bool {
	arg, _, ok := o.locate()
	return ok && arg.IsRef
}

// typeAttr returns the output's dtype as an attribute, which in a generic function can be a placeholder.
func (o Output) typeAttr() *tfpb.AttrValue {
	arg, offset, ok := o.locate()
	if !ok {
		return opmeta.Value(tensor.Invalid)
	}
	return typeAt(arg, offset, o.Node.attrs)
}

func (o Output) locate() (arg opmeta.Arg, offset int, ok bool) {
	if o.Node == nil || o.Node.IsSymbolic() {
		return arg, 0, false
	}
	meta := o.Node.Meta()
	if meta == nil {
		return arg, 0, false
	}
	return locate(meta.Outputs, o.Node.attrs, o.Index)
}

// DType returns the dtype that the use's node expects there, or [tensor.Invalid] if that is not known.
func (u Use) DType() tensor.DType {
	if meta := u.Node.Meta(); meta != nil {
		if arg, offset, ok := locate(meta.Inputs, u.Node.attrs, u.Input); ok {
			return baseType(typeAt(arg, offset, u.Node.attrs).GetType())
		}
	}
	return tensor.Invalid
}

// IsRef reports whether the use's node expects a reference to a TensorFlow 1 variable there.
func (u Use) IsRef() bool {
	meta := u.Node.Meta()
	if meta == nil {
		return false
	}
	arg, _, ok := locate(meta.Inputs, u.Node.attrs, u.Input)
	return ok && arg.IsRef
}

func baseType(t tfpb.DataType) tensor.DType {
	const refOffset = tfpb.DataType_DT_FLOAT_REF - tfpb.DataType_DT_FLOAT
	if t > refOffset {
		t -= refOffset
	}
	return tensor.DType(t)
}

func isList(arg opmeta.Arg) bool { return arg.NumberAttr != "" || arg.TypeListAttr != "" }

// argLen returns how many tensors arg stands for, if attrs tell. Unlike [opmeta.Meta.ArgLen] it takes
// constant time, so that visiting each element of a long list is not quadratic.
func argLen(arg opmeta.Arg, attrs opmeta.Attrs) (int, bool) {
	switch {
	case arg.TypeListAttr != "":
		value := attrs[arg.TypeListAttr]
		return len(value.GetList().GetType()), value != nil && value.GetPlaceholder() == ""
	case arg.NumberAttr != "":
		number, ok := attrs[arg.NumberAttr].GetValue().(*tfpb.AttrValue_I)
		if !ok || number.I < 0 || number.I > maxListLen {
			return 0, false
		}
		return int(number.I), true
	}
	return 1, true
}

func countTensors(args []opmeta.Arg, attrs opmeta.Attrs) (int, bool) {
	total := 0
	for _, arg := range args {
		count, ok := argLen(arg, attrs)
		if !ok {
			return 0, false
		}
		total += count
	}
	return total, true
}

// locate finds the argument that holds the tensor at index, and its place in that argument.
func locate(args []opmeta.Arg, attrs opmeta.Attrs, index int) (opmeta.Arg, int, bool) {
	for _, arg := range args {
		count, ok := argLen(arg, attrs)
		if !ok {
			break
		}
		if index < count {
			return arg, index, index >= 0
		}
		index -= count
	}
	return opmeta.Arg{}, 0, false
}

func typeAt(arg opmeta.Arg, offset int, attrs opmeta.Attrs) *tfpb.AttrValue {
	switch {
	case arg.TypeListAttr != "":
		return opmeta.Value(tensor.DType(attrs[arg.TypeListAttr].GetList().GetType()[offset]))
	case arg.TypeAttr != "":
		return attrs[arg.TypeAttr]
	}
	return opmeta.Value(arg.Type)
}

// inferAttrs returns a copy of given, with the types and lengths that follow from inputs.
func inferAttrs(meta *opmeta.Meta, given opmeta.Attrs, inputs []Output) opmeta.Attrs {
	attrs := make(opmeta.Attrs, len(meta.Attrs))
	maps.Copy(attrs, given)
	infer := func(name string, value *tfpb.AttrValue) {
		if name != "" && attrs[name] == nil && value != nil {
			attrs[name] = value
		}
	}
	listLen := openListLen(meta, attrs, len(inputs))
	for _, arg := range meta.Inputs {
		count, ok := argLen(arg, attrs)
		if !ok {
			count = listLen
		}
		if count > len(inputs) {
			break
		}
		infer(arg.NumberAttr, opmeta.Value(count))
		if arg.TypeListAttr != "" {
			infer(arg.TypeListAttr, opmeta.Value(dtypes(inputs[:count])))
		}
		if count > 0 {
			infer(arg.TypeAttr, inputs[0].typeAttr())
		}
		inputs = inputs[count:]
	}
	return attrs
}

// openListLen shares the inputs that are not accounted for among the lists whose length attrs do not give.
func openListLen(meta *opmeta.Meta, attrs opmeta.Attrs, inputs int) int {
	open := 0
	for _, arg := range meta.Inputs {
		if count, ok := argLen(arg, attrs); ok {
			inputs -= count
		} else {
			open++
		}
	}
	return max(inputs, 0) / max(open, 1)
}

func dtypes(outputs []Output) []tensor.DType {
	types := make([]tensor.DType, len(outputs))
	for i, output := range outputs {
		types[i] = output.DType()
	}
	return types
}
