package translate

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/onnx/internal/modelfile"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// node is a node of the file, while it is translated.
type node struct {
	*emit.Builder
	scope  *scope
	name   string
	domain domain
	// version is that of the op's domain.
	version int
	// inputs has a zero value for each that is left out.
	inputs []value
	// givenDTypes are those that the inputs had before any was widened.
	givenDTypes []tensor.DType
	// isWanted tells, for each output that the node lists, whether anything reads it.
	isWanted   []bool
	attributes map[string]*onnxpb.Attribute
	// exact lists the outputs that stay float32 although the inputs were 16-bit floats.
	exact []value
}

// in returns an input, which is the zero value if it is left out.
func (n *node) in(i int) value {
	if i >= len(n.inputs) {
		return value{}
	}
	return n.inputs[i]
}

func (n *node) has(i int) bool { return isGiven(n.in(i)) }

func isGiven(x value) bool { return x.Node != nil }

func (n *node) wants(output int) bool { return output < len(n.isWanted) && n.isWanted[output] }

// plus adds a term that may be left out.
func (n *node) plus(x, term value) value {
	if !isGiven(term) {
		return x
	}
	return n.Add(x, term)
}

// refuse fails for a form of an op that is valid, but not translated.
func refuse(format string, args ...any) {
	emit.Fail(status.Unimplemented, format+" is not supported", args...)
}

// check fails unless the node has only inputs and attributes that op knows, and all the inputs that it needs.
func (n *node) check(op *definition) {
	for name := range n.attributes {
		if !slices.Contains(op.attributes, name) {
			refuse("attribute %q", name)
		}
	}
	for i := range max(len(op.inputs), len(n.inputs)) {
		name := "?"
		if len(op.inputs) > 0 {
			name = op.inputs[min(i, len(op.inputs)-1)]
		}
		isRepeated := strings.HasSuffix(name, "...")
		if !n.has(i) {
			emit.Require(strings.Contains(name, "?") || i >= len(op.inputs) && !isRepeated, "input %d, %s, is missing", i, name)
			continue
		}
		if i >= len(op.inputs) && !isRepeated {
			refuse("input %d", i)
		}
		emit.Require(op.takesContainers || n.in(i).DType() != tensor.Variant, "input %d must be a tensor, not a sequence or an optional", i)
		if bits := n.scope.types[n.in(i)].bits; bits != 0 && !op.takesPacked {
			refuse("an input of %d-bit integers", bits)
		}
	}
}

func (n *node) hasAttr(name string) bool { return n.attributes[name] != nil }

// attr returns an attribute that must be of some kind, or nil.
func (n *node) attr(name string, kind onnxpb.Attribute_Kind) *onnxpb.Attribute {
	attribute := n.attributes[name]
	emit.Require(attribute == nil || attribute.GetType() == kind, "attribute %q must be of type %s, not %s", name, kind, attribute.GetType())
	return attribute
}

func (n *node) needAttr(name string) { emit.Require(n.hasAttr(name), "attribute %q is missing", name) }

func (n *node) intAttr(name string, byDefault int) int {
	if attribute := n.attr(name, onnxpb.Attribute_INT); attribute != nil {
		return emit.Saturate(attribute.GetI())
	}
	return byDefault
}

// maxCount bounds the attributes that count something, so that their sums and products cannot overflow.
const maxCount = 1 << 24

// countAttr returns an attribute that must be positive. With a default of 0 it is required.
func (n *node) countAttr(name string, byDefault int) int {
	if byDefault == 0 {
		n.needAttr(name)
	}
	count := n.intAttr(name, byDefault)
	emit.Require(count > 0 && count <= maxCount, "attribute %q must be between 1 and %d, not %d", name, maxCount, count)
	return count
}

// flag returns an integer attribute that is off by default.
func (n *node) flag(name string) bool { return n.intAttr(name, 0) != 0 }

func (n *node) floatAttr(name string, byDefault float64) float64 {
	if attribute := n.attr(name, onnxpb.Attribute_FLOAT); attribute != nil {
		return float64(attribute.GetF())
	}
	return float64(float32(byDefault))
}

func (n *node) textAttr(name, byDefault string) string {
	if attribute := n.attr(name, onnxpb.Attribute_STRING); attribute != nil {
		return string(attribute.GetS())
	}
	return byDefault
}

// choice returns an attribute that must be one of some words, of which the first is the default.
func (n *node) choice(name string, words ...string) string {
	word := n.textAttr(name, words[0])
	emit.Require(slices.Contains(words, word), "attribute %q must be one of %q, not %q", name, words, word)
	return word
}

// intsAttr returns nil for an attribute that is absent, as do the readers of the other lists.
func (n *node) intsAttr(name string) (ints []int) {
	for _, number := range n.attr(name, onnxpb.Attribute_INTS).GetInts() {
		ints = append(ints, emit.Saturate(number))
	}
	return ints
}

func (n *node) floatsAttr(name string) []float32 {
	return n.attr(name, onnxpb.Attribute_FLOATS).GetFloats()
}

func (n *node) textsAttr(name string) (texts []string) {
	for _, text := range n.attr(name, onnxpb.Attribute_STRINGS).GetStrings() {
		texts = append(texts, string(text))
	}
	return texts
}

// tensorAttr returns an attribute of any kind that a tensor can hold: a list as a vector, and so on. It is nil if
// the attribute is absent.
func (n *node) tensorAttr(name string) *tensor.Tensor {
	attribute := n.attributes[name]
	if attribute == nil {
		return nil
	}
	switch attribute.GetType() {
	case onnxpb.Attribute_FLOAT:
		return tensor.Scalar(attribute.GetF())
	case onnxpb.Attribute_INT:
		return tensor.Scalar(attribute.GetI())
	case onnxpb.Attribute_STRING:
		return tensor.Scalar(string(attribute.GetS()))
	case onnxpb.Attribute_FLOATS:
		return tensor.Vector(attribute.GetFloats()...)
	case onnxpb.Attribute_INTS:
		return tensor.Vector(attribute.GetInts()...)
	case onnxpb.Attribute_STRINGS:
		return tensor.Vector(n.textsAttr(name)...)
	case onnxpb.Attribute_SPARSE_TENSOR:
		return emit.Must(n.scope.decoder.Sparse(attribute.GetSparseTensor()))
	}
	return emit.Must(n.scope.decoder.Dense(n.attr(name, onnxpb.Attribute_TENSOR).GetT()))
}

// elementAttr returns an attribute that names an element type, or 0.
func (n *node) elementAttr(name string) onnxpb.ElementType {
	number := n.intAttr(name, 0)
	emit.Require(number == int(int32(number)), "%d is not an element type", number)
	return onnxpb.ElementType(number)
}

func (n *node) dtypeAttr(name string, byDefault tensor.DType) tensor.DType {
	if n.elementAttr(name) == onnxpb.ElementType_UNDEFINED && byDefault != tensor.Invalid {
		return byDefault
	}
	n.needAttr(name)
	return emit.Must(modelfile.DType(n.elementAttr(name)))
}

func (n *node) graphAttr(name string) *onnxpb.Graph {
	n.needAttr(name)
	return n.attr(name, onnxpb.Attribute_GRAPH).GetG()
}

// intsOrInput returns a list that early opsets give as an attribute and later ones as an input, as int64. It is the
// zero value if the node has neither.
func (n *node) intsOrInput(name string, input int) value {
	switch {
	case n.has(input):
		return n.indices(n.in(input))
	case n.hasAttr(name):
		return n.Ints(n.intsAttr(name)...)
	}
	return value{}
}

// indices returns integers as int64.
func (n *node) indices(x value) value {
	emit.Require(x.DType().IsInteger(), "indices, axes and sizes must be integers, not %s", x.DType())
	return n.Cast(x, tensor.Int64)
}

// isEmpty reports whether x is left out, or is known to have no elements.
func (n *node) isEmpty(x value) bool { return !isGiven(x) || n.Len(n.Fact(x)).Is(0) }
