package translate

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(11, "SequenceEmpty() dtype", func(n *node) value { return n.sequenceOf(n.dtypeAttr("dtype", tensor.Float32)) })
	standard.define(11, "SequenceConstruct(inputs...)", func(n *node) value { return n.sequenceOf(n.in(0).DType(), n.inputs...) }).withHalves()
	standard.define(11, "SequenceLength(sequence)", func(n *node) value { return n.Op(onnxops.SequenceLength, n.in(0)) }).withContainers()
	standard.define(11, "SequenceAt(sequence position)", func(n *node) value { return n.itemAt(n.in(0), n.position(1)) }).withContainers()
	standard.define(11, "SequenceInsert(sequence tensor position?)", func(n *node) value {
		return n.inserted(n.in(0), n.in(1), cmp.Or(n.position(2), n.Op(onnxops.SequenceLength, n.in(0))))
	}).withContainers()
	standard.define(11, "SequenceErase(sequence position?)", func(n *node) value {
		return n.asSequence(n.Op(onnxops.SequenceErase, n.in(0), cmp.Or(n.position(1), n.Int(-1))), n.itemType(n.in(0)))
	}).withContainers()
	standard.define(11, "SplitToSequence(input split?) axis keepdims", splitToSequence).withHalves()
	standard.define(11, "ConcatFromSequence(sequence) axis new_axis", func(n *node) value {
		n.needAttr("axis")
		return n.OpWith(onnxops.SequenceConcat, attrs{"T": n.itemType(n.in(0)), "axis": n.intAttr("axis", 0), "stacks": n.flag("new_axis")}, n.in(0))
	}).withContainers()
	standard.defineMany(17, "SequenceMap(inputs...) body", sequenceMap).withContainers()

	standard.define(15, "Optional(input?) type", optional).withContainers()
	standard.define(15, "OptionalHasElement(input?)", hasElement).withContainers()
	standard.define(15, "OptionalGetElement(input)", func(n *node) value { return n.elementOf(n.in(0)) }).withContainers()
}

func (n *node) position(input int) value {
	if !n.has(input) {
		return value{}
	}
	return n.Scalar(n.indices(n.in(input)))
}

func (n *node) asSequence(x value, item tensor.DType) value {
	n.scope.types[x] = valueType{item: item, isSequence: true}
	return x
}

func (n *node) itemType(sequence value) tensor.DType {
	kind := n.scope.types[sequence]
	emit.Require(kind.isSequence && !kind.isOptional, "the input must be a sequence")
	return kind.item
}

func (n *node) sequenceOf(dtype tensor.DType, items ...value) value {
	return n.asSequence(n.OpWith(onnxops.SequenceOf, attrs{"T": dtype, "N": len(items)}, items...), dtype)
}

func (n *node) itemAt(sequence, position value) value {
	return n.OpWith(onnxops.SequenceAt, attrs{"T": n.itemType(sequence)}, sequence, position)
}

func (n *node) inserted(sequence, item, position value) value {
	emit.Require(item.DType() == n.itemType(sequence), "a sequence of %s cannot hold a %s", n.itemType(sequence), item.DType())
	return n.asSequence(n.Op(onnxops.SequenceInsert, sequence, position, item), item.DType())
}

func splitToSequence(n *node) value {
	how := attrs{"axis": n.intAttr("axis", 0), "squeezes": !n.has(1) && n.intAttr("keepdims", 1) == 0}
	return n.asSequence(n.OpWith(onnxops.SequenceSplit, how, n.in(0), n.indices(cmp.Or(n.in(1), n.Int(1)))), n.in(0).DType())
}

func sequenceMap(n *node) []value {
	length := n.Op(onnxops.SequenceLength, n.in(0))
	for _, x := range n.inputs[1:] {
		if n.scope.types[x].isSequence {
			length = n.Assert(length, n.Op("Equal", length, n.Op(onnxops.SequenceLength, x)), "the sequences differ in length")
		}
	}
	// The sequences get their dtypes from the first items that are inserted.
	empty := slices.Repeat([]value{n.sequenceOf(tensor.Float32)}, len(n.graphAttr("body").GetOutput()))
	outputs, _ := n.repeat(loop{limit: length, state: empty, step: func(n *node, at iteration) iteration {
		items := n.inlineGraph("body", mapped(n.inputs, func(x value) value {
			x = n.scope.capture(x)
			if n.scope.types[x].isSequence {
				return n.itemAt(x, at.index)
			}
			return x
		})...)
		for i, item := range items {
			items[i] = n.inserted(n.asSequence(at.state[i], item.DType()), item, at.index)
		}
		return iteration{state: items}
	}})
	return outputs
}

func optional(n *node) value {
	if n.has(0) {
		return n.optionalOf(n.in(0))
	}
	n.needAttr("type")
	dtype, declared, err := typeOf(n.attr("type", onnxpb.Attribute_TYPE_PROTO).GetTp())
	emit.Check(err)
	none := n.sequenceOf(dtype)
	n.scope.types[none] = valueType{item: cmp.Or(declared.item, dtype), isSequence: declared.isSequence, isOptional: true}
	return none
}

func (n *node) optionalOf(x value) value {
	kind := n.scope.types[x]
	emit.Require(!kind.isOptional, "an optional cannot hold another")
	some := n.sequenceOf(x.DType(), x)
	n.scope.types[some] = valueType{item: cmp.Or(kind.item, x.DType()), isSequence: kind.isSequence, isOptional: true}
	return some
}

func hasElement(n *node) value {
	if !n.scope.types[n.in(0)].isOptional {
		return n.Const(tensor.Scalar(n.has(0)))
	}
	return n.Op("Greater", n.Op(onnxops.SequenceLength, n.in(0)), n.Int(0))
}

// elementOf returns what an optional holds, and anything else as it is.
func (n *node) elementOf(x value) value {
	switch kind := n.scope.types[x]; {
	case !kind.isOptional:
		return x
	case kind.isSequence:
		return n.asSequence(n.OpWith(onnxops.SequenceAt, attrs{"T": tensor.Variant}, x, n.Int(0)), kind.item)
	default:
		return n.OpWith(onnxops.SequenceAt, attrs{"T": kind.item}, x, n.Int(0))
	}
}
