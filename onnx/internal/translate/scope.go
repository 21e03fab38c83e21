package translate

import (
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/onnx/internal/modelfile"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxDepth bounds how deeply subgraphs and the model's functions nest. Those may not be recursive.
const maxDepth = 128

// scope gives meaning to the names of one graph, or of one call of a function.
type scope struct {
	*translator
	builder *emit.Builder
	// outer is the scope around a subgraph.
	outer   *scope
	depth   int
	imports opsets
	values  map[string]value
	// dense and sparse are the initialisers, which are decoded when they are first read.
	dense  map[string]*onnxpb.Tensor
	sparse map[string]*onnxpb.SparseTensor
	// declared holds the types that the file gives values. Only custom ops are told of them.
	declared map[string]*onnxpb.Type
	// prefix goes before the names of the nodes, and arguments holds the attributes, of a call of a function.
	prefix    string
	arguments map[string]*onnxpb.Attribute
}

// inner returns a scope with no names of its own yet, whose nodes go to builder.
func (s *scope) inner(builder *emit.Builder) *scope {
	if s.depth >= maxDepth {
		emit.Fail(status.ResourceExhausted, "subgraphs and functions nest over %d deep, or a function calls itself", maxDepth)
	}
	return &scope{
		translator: s.translator, builder: builder, outer: s, depth: s.depth + 1, imports: s.imports, prefix: s.prefix, arguments: s.arguments,
		values: map[string]value{}, dense: map[string]*onnxpb.Tensor{}, sparse: map[string]*onnxpb.SparseTensor{}, declared: map[string]*onnxpb.Type{},
	}
}

// lookup returns the zero value for the empty name.
func (s *scope) lookup(name string) value {
	x, isBound := s.values[name]
	switch {
	case isBound || name == "":
		return x
	case s.dense[name] != nil:
		x = s.constant(name, s.dense[name])
	case s.sparse[name] != nil:
		x = s.builder.NamedConst(name, emit.Must(s.decoder.Sparse(s.sparse[name])))
	default:
		emit.Require(s.outer != nil, "nothing defines the value %q", name)
		x = s.capture(s.outer.lookup(name))
	}
	s.values[name] = x
	return x
}

func (s *scope) constant(name string, message *onnxpb.Tensor) value {
	x := s.builder.NamedConst(name, emit.Must(s.decoder.Dense(message)))
	s.types[x] = valueType{bits: modelfile.PackedTypes[message.GetDataType()].Bits}
	return x
}

// capture brings a value of the outer scope into this one.
func (s *scope) capture(x value) value {
	if !isGiven(x) || s.builder == s.outer.builder {
		return x
	}
	inner := s.builder.Capture(s.outer.builder, x)
	s.types[inner] = s.types[x]
	return inner
}

// declareGraph makes a graph's initialisers and types known.
func (s *scope) declareGraph(g *onnxpb.Graph) {
	for _, initializer := range g.GetInitializer() {
		s.dense[initializer.GetName()] = initializer
	}
	for _, initializer := range g.GetSparseInitializer() {
		s.sparse[initializer.GetValues().GetName()] = initializer
	}
	s.declare(g.GetValueInfo())
	s.declare(g.GetOutput())
}

func (s *scope) declare(infos []*onnxpb.ValueInfo) {
	for _, info := range infos {
		s.declared[info.GetName()] = info.GetType()
	}
}

func (s *scope) isInitialized(name string) bool { return s.dense[name] != nil || s.sparse[name] != nil }

// runGraph translates a subgraph, given its first inputs, and returns its outputs.
func (s *scope) runGraph(g *onnxpb.Graph, inputs ...value) []value {
	s.declareGraph(g)
	emit.Require(len(inputs) <= len(g.GetInput()), "graph %q has %d inputs, but is given %d", g.GetName(), len(g.GetInput()), len(inputs))
	for i, name := range namesOf(g.GetInput()) {
		if i < len(inputs) {
			s.values[name] = inputs[i]
		} else {
			emit.Require(s.isInitialized(name), "graph %q is not given its input %q", g.GetName(), name)
		}
	}
	outputs := s.run(s.plans.ofGraph(g), namesOf(g.GetOutput()))
	for i, output := range outputs {
		emit.Require(isGiven(output), "output %d of graph %q is left out", i, g.GetName())
	}
	return outputs
}

// run translates the nodes of a plan, and returns the named values.
func (s *scope) run(p *plan, outputs []string) []value {
	for _, message := range p.nodes {
		name := s.prefix + nameOf(message)
		err := emit.Catch(func() { s.translateNode(name, message, p) })
		emit.Check(status.WithNode(err, name, message.GetOpType()))
	}
	return mapped(outputs, s.lookup)
}

func (s *scope) translateNode(name string, message *onnxpb.Node, p *plan) {
	s.CountNode()
	n := &node{
		Builder: s.builder, scope: s, name: name, domain: keyOf(message).domain,
		version: s.imports[keyOf(message).domain], attributes: s.attributesOf(message),
		inputs:   mapped(message.GetInput(), s.lookup),
		isWanted: mapped(message.GetOutput(), func(name string) bool { return p.isRead[name] }),
	}
	var outputs []value
	n.Named(name, func() {
		switch found := s.resolve(message, s.imports); {
		case found.custom != nil:
			outputs = n.custom(found.custom, message.GetOutput())
		case found.function != nil:
			outputs = n.inline(found.function, name)
		case found.builtin != nil:
			n.check(found.builtin)
			outputs = n.inFloat32(found.builtin)
		default: // The survey does not see a graph that a function's attribute has as its default.
			emit.Fail(status.NotFound, "the op is missing")
		}
	})
	for i, output := range message.GetOutput() {
		if !n.wants(i) {
			continue
		}
		if i >= len(outputs) || !isGiven(outputs[i]) {
			refuse("output %d", i)
		}
		n.Named(name+"/sizes", func() { s.values[output] = n.FromOrigins(outputs[i]) })
	}
}

// attributesOf resolves those that refer to the attributes of a function's call.
func (s *scope) attributesOf(message *onnxpb.Node) map[string]*onnxpb.Attribute {
	attributes := map[string]*onnxpb.Attribute{}
	for _, attribute := range message.GetAttribute() {
		name := attribute.GetName()
		if reference := attribute.GetRefAttrName(); reference != "" {
			attribute = s.arguments[reference]
		}
		if attribute != nil {
			attributes[name] = attribute
		}
	}
	return attributes
}

// inline translates a call of one of the model's functions.
func (n *node) inline(f *onnxpb.Function, name string) []value {
	emit.Require(len(n.inputs) <= len(f.GetInput()), "the function takes %d inputs, not %d", len(f.GetInput()), len(n.inputs))
	s := n.scope.inner(n.Builder)
	s.outer = nil
	s.imports = s.importsOf(f)
	s.prefix = shortened(name) + "/"
	s.arguments = n.attributes
	for _, byDefault := range f.GetAttributeProto() {
		if !n.hasAttr(byDefault.GetName()) {
			s.arguments[byDefault.GetName()] = byDefault
		}
	}
	s.declare(f.GetValueInfo())
	for i, input := range f.GetInput() {
		s.values[input] = n.in(i)
	}
	return s.run(s.plans.ofFunction(f), f.GetOutput())
}

// shortened keeps the names of nested calls from growing without bound.
func shortened(name string) string {
	const maxLen = 256
	return name[max(len(name)-maxLen, 0):]
}

// valueType is what ONNX knows of a value beyond its dtype.
type valueType struct {
	// item is the dtype of the tensors in a sequence or an optional. An optional may hold a sequence.
	item                   tensor.DType
	isSequence, isOptional bool
	// bits is the width of integers that are narrower than the bytes which hold them, and otherwise 0.
	bits int
}

func mapped[From, To any](list []From, f func(From) To) []To {
	results := make([]To, len(list))
	for i, x := range list {
		results[i] = f(x)
	}
	return results
}
