package translate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
)

type (
	value = emit.Value
	attrs = emit.Attrs
)

// domain is a namespace of ops, which has versions of its own.
type domain string

const (
	standard  domain = "ai.onnx"
	ml        domain = "ai.onnx.ml"
	preview   domain = "ai.onnx.preview"
	microsoft domain = "com.microsoft"
)

// newestVersions bounds the opsets that are translated. In a later one an op may mean something else.
var newestVersions = map[domain]int{standard: 29, ml: 5, preview: 1, microsoft: 1}

func domainOf(name string) domain { return cmp.Or(domain(name), standard) }

// opsets holds the version of each domain that a model or a function imports.
type opsets map[domain]int

func opsetsOf(imports []*onnxpb.Opset) opsets {
	versions := opsets{}
	for _, opset := range imports {
		versions[domainOf(opset.GetDomain())] = emit.Saturate(opset.GetVersion())
	}
	return versions
}

// opKey identifies an op.
type opKey struct {
	domain domain
	name   string
}

func keyOf(n *onnxpb.Node) opKey { return opKey{domainOf(n.GetDomain()), n.GetOpType()} }

// definition is how to translate one op.
type definition struct {
	opKey
	// since is the first version of the domain for which the translation is right.
	since int
	// inputs and attributes are all that the translation knows. A node with others is refused.
	inputs, attributes []string
	translate          func(*node) []value
	// seesHalves keeps 16-bit floats from being widened for the op.
	seesHalves bool
	// takesContainers lets inputs be sequences and optionals, and takesPacked lets them have fewer bits than a byte.
	takesContainers, takesPacked bool
	// limits tells users what is refused.
	limits string
}

// definitions is written only by init functions.
var definitions = map[opKey]*definition{}

// defineMany adds an op with several outputs. The signature reads "Name(input optional? more...) attribute attribute".
func (d domain) defineMany(since int, signature string, translate func(*node) []value) *definition {
	name, rest, _ := strings.Cut(signature, "(")
	inputs, attributes, _ := strings.Cut(rest, ")")
	op := &definition{
		opKey: opKey{d, name}, since: since, inputs: strings.Fields(inputs), attributes: strings.Fields(attributes), translate: translate,
	}
	if definitions[op.opKey] != nil {
		panic("translate: " + name + " is defined twice")
	}
	definitions[op.opKey] = op
	return op
}

// define adds an op with one output.
func (d domain) define(since int, signature string, translate func(*node) value) *definition {
	return d.defineMany(since, signature, func(n *node) []value { return []value{translate(n)} })
}

func (op *definition) withHalves() *definition {
	op.seesHalves = true
	return op
}

func (op *definition) withContainers() *definition {
	op.takesContainers = true
	return op.withHalves()
}

func (op *definition) withPacked() *definition {
	op.takesPacked = true
	return op
}

func (op *definition) except(limits string) { op.limits = limits }

// definitionOf returns the definition of an op in some version of its domain, or nil.
func definitionOf(key opKey, version int) *definition {
	if op := definitions[key]; op != nil && version >= op.since && version <= newestVersions[key.domain] {
		return op
	}
	return nil
}

// Op describes an op that is translated.
type Op struct {
	Domain, Name string
	// First and Last are the versions of the domain between which it is.
	First, Last int
	// Limits says which of its forms are refused.
	Limits string
}

// Ops lists the ops that are translated, by domain and name.
func Ops() []Op {
	var ops []Op
	for op := range maps.Values(definitions) {
		ops = append(ops, Op{string(op.domain), op.name, op.since, newestVersions[op.domain], op.limits})
	}
	slices.SortFunc(ops, func(a, b Op) int { return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Name, b.Name)) })
	return ops
}
