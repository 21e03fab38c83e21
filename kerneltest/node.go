package kerneltest

import (
	"cmp"
	"maps"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func (c Call) meta() (*opmeta.Meta, bool) {
	if c.env != nil && c.env.Ops != nil {
		return c.env.Ops.Lookup(c.op)
	}
	return opmeta.Lookup(c.op)
}

func (c Call) node() fallback.Node {
	node := fallback.Node{Name: "test", Op: c.op, Attrs: maps.Clone(c.attrs), Constants: make([]*tensor.Tensor, len(c.inputs))}
	for _, position := range c.constants {
		node.Constants[position] = c.inputs[position].Clone()
	}
	if meta, ok := c.meta(); ok {
		inferAttrs(meta, node.Attrs, c.inputs)
	}
	return node
}

// inferAttrs adds the types and lengths that the inputs imply. What it cannot work out is left for
// construction to report.
func inferAttrs(meta *opmeta.Meta, attrs opmeta.Attrs, inputs []*tensor.Tensor) {
	setIfAbsent := func(name string, value any) {
		if name != "" && attrs[name] == nil {
			attrs.Set(name, value)
		}
	}
	for i, length := range argLengths(meta, attrs, len(inputs)) {
		arg := meta.Inputs[i]
		length = min(length, len(inputs))
		dtypes := make([]tensor.DType, length)
		for j, input := range inputs[:length] {
			dtypes[j] = input.DType()
		}
		inputs = inputs[length:]
		setIfAbsent(arg.NumberAttr, length)
		setIfAbsent(arg.TypeListAttr, dtypes)
		if length > 0 && !arg.IsRef {
			setIfAbsent(arg.TypeAttr, dtypes[0])
		}
	}
}

// argLengths says how many inputs each argument takes. Lists of unknown length share the rest equally.
func argLengths(meta *opmeta.Meta, attrs opmeta.Attrs, inputs int) []int {
	lengths := make([]int, len(meta.Inputs))
	var unknown []int
	for i, arg := range meta.Inputs {
		if name := cmp.Or(arg.NumberAttr, arg.TypeListAttr); name != "" && attrs[name] == nil {
			unknown = append(unknown, i)
			continue
		}
		lengths[i], _ = meta.ArgLen(arg, attrs)
		inputs -= lengths[i]
	}
	for _, i := range unknown {
		lengths[i] = max(inputs, 0) / len(unknown)
	}
	return lengths
}
