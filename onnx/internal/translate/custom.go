package translate

import (
	"strings"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// CustomOpName is onnx.OpName.
func CustomOpName(domain, opType string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, string(domainOf(domain))+"_"+opType)
}

// custom makes a node of an op that the host has registered. Inputs that are left out at the end are dropped.
func (n *node) custom(meta *opmeta.Meta, outputNames []string) []value {
	values := attrs{}
	for name := range n.attributes {
		declared, ok := meta.Attr(name)
		emit.Require(ok, "op %q declares no attribute %q", meta.Name, name)
		values[name] = n.customAttr(declared)
	}
	n.describeOutputs(meta, outputNames, values)
	inputs := n.inputs
	for len(inputs) > 0 && !isGiven(inputs[len(inputs)-1]) {
		inputs = inputs[:len(inputs)-1]
	}
	return n.Node(meta.Name, values, inputs...)
}

// customAttr converts an attribute to the kind that the op declares. ONNX writes booleans and dtypes as integers.
func (n *node) customAttr(declared *opmeta.AttrDef) any {
	name := declared.Name
	switch kind := declared.Kind; {
	case kind == opmeta.KindInt && declared.IsList:
		return n.attr(name, onnxpb.Attribute_INTS).GetInts()
	case kind == opmeta.KindFloat && declared.IsList:
		return n.floatsAttr(name)
	case kind == opmeta.KindString && declared.IsList:
		return n.textsAttr(name)
	case declared.IsList:
	case kind == opmeta.KindInt:
		return n.attr(name, onnxpb.Attribute_INT).GetI()
	case kind == opmeta.KindFloat:
		return n.floatAttr(name, 0)
	case kind == opmeta.KindString:
		return n.textAttr(name, "")
	case kind == opmeta.KindBool:
		return n.flag(name)
	case kind == opmeta.KindType:
		return n.dtypeAttr(name, tensor.Invalid)
	case kind == opmeta.KindTensor:
		return n.tensorAttr(name)
	}
	refuse("a custom op's attribute of the kind of %q", name)
	return nil
}

// describeOutputs sets the attributes that only outputs depend on: the length of a list from their count, and
// dtypes from those that the file declares.
func (n *node) describeOutputs(meta *opmeta.Meta, names []string, values attrs) {
	isSettled := map[string]bool{"": true}
	for _, input := range meta.Inputs {
		isSettled[input.TypeAttr] = true
		isSettled[input.NumberAttr] = true
	}
	for i, output := range meta.Outputs[:min(len(meta.Outputs), len(names))] {
		if !isSettled[output.NumberAttr] && values[output.NumberAttr] == nil {
			values[output.NumberAttr] = len(names) - len(meta.Outputs) + 1
		}
		dtype, _, err := typeOf(n.scope.declared[names[i]])
		if err == nil && !isSettled[output.TypeAttr] && values[output.TypeAttr] == nil {
			values[output.TypeAttr] = dtype
		}
	}
}
