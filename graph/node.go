package graph

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tfpb"
)

// Node is one use of an op in a graph.
type Node struct {
	// Device is the requested placement. It does not affect how kfrt runs the node.
	Device string

	graph    *Graph // nil once removed
	id       int
	name     string
	isOpaque bool
	content

	inputs []Output
	// usePositions[i] is where input i lies among the uses of its producer, so that cutting an
	// edge takes constant time however many uses there are.
	usePositions                []int
	uses                        []Use
	controlInputs, controlUsers []*Node
}

// content is what a node shares with its copies. Its maps, slices and messages are replaced, never modified.
type content struct {
	op       string
	meta     *opmeta.Meta // nil unless op is registered: a function's signature can change
	attrs    opmeta.Attrs
	constant *constant
	// symbols names the outputs of a symbolic node, as a FunctionDef does after the node's name.
	symbols []string
	// source is the imported message, with what only export needs.
	source *tfpb.NodeDef
	// declared is how an argument or a result appears in its function's signature.
	declared *tfpb.OpDef_ArgDef
	// isEffectListed marks a node of a function whose control results list all its side effects.
	isEffectListed bool
}

// Graph returns the graph that holds the node, or nil once it is removed.
func (n *Node) Graph() *Graph { return n.graph }

// IsRemoved reports whether the node has been removed from its graph.
func (n *Node) IsRemoved() bool { return n.graph == nil }

// ID returns a small number that no other node of the graph has had. See [Graph.NumIDs].
func (n *Node) ID() int { return n.id }

// Name returns the name, which is unique in the graph.
func (n *Node) Name() string { return n.name }

// Rename gives the node another name, made unique if need be.
func (n *Node) Rename(name string) {
	delete(n.graph.byName, n.name)
	n.name = n.graph.uniqueName(name)
	n.graph.byName[n.name] = n
}

// Op returns the name of the op, or of the function that the node calls directly.
func (n *Node) Op() string { return n.op }

// Is reports whether the node has one of these ops. It is false for nil, and for an opaque node.
func (n *Node) Is(ops ...string) bool { return n != nil && !n.isOpaque && slices.Contains(ops, n.op) }

// Has reports whether the node's op declares all these traits. It is false for nil, and for an opaque node.
func (n *Node) Has(traits opmeta.Traits) bool {
	return n != nil && !n.isOpaque && n.meta != nil && n.meta.Traits.Has(traits)
}

// IsOpaque reports whether the node is hidden from rewrites. See [Node.SetOpaque].
func (n *Node) IsOpaque() bool { return n.isOpaque }

// SetOpaque hides the node from rewrites, or shows it again: [Node.Is], [Node.Has] and [Node.Callee] deny
// what it is. The built-in passes so hide the nodes whose kernels a host has replaced. A copy of the node
// is not opaque.
func (n *Node) SetOpaque(isOpaque bool) { n.isOpaque = isOpaque }

// Meta returns the signature of the node's op or function, or nil if the library knows neither.
func (n *Node) Meta() *opmeta.Meta {
	if n.meta != nil || n.graph == nil {
		return n.meta
	}
	meta, _ := n.graph.library.Signature(n.op)
	return meta
}

// IsStateful reports whether the node's signature says that it has a side effect or reads state.
// A node of an unknown op may, so it counts too.
func (n *Node) IsStateful() bool {
	meta := n.Meta()
	return meta == nil || meta.IsStateful
}

// runsUnasked reports whether a call runs the node although nothing depends on it. For an unknown op, that is taken
// from its function, if that says: a gradient tape leaves many unused nodes behind.
func (n *Node) runsUnasked() bool {
	return n.IsStateful() && (n.Meta() != nil || !n.isEffectListed)
}

// Attrs returns the attributes, defaults included. Do not modify the map: use [Node.SetAttr]. Read
// the value of a Const with [Node.Value], because it need not be here.
func (n *Node) Attrs() opmeta.Attrs { return n.attrs }

// Attr returns an attribute, or nil. The getters of nil give zero, so n.Attr("transpose_a").GetB()
// is always safe.
func (n *Node) Attr(name string) *tfpb.AttrValue { return n.attrs[name] }

// SetAttr sets an attribute to any value that [opmeta.Value] takes.
func (n *Node) SetAttr(name string, value any) {
	n.attrs = withAttr(n.attrs, name, opmeta.Value(value))
	if name == "value" {
		n.attachConstant()
	}
}

// DeleteAttr removes an attribute, if the node has it.
func (n *Node) DeleteAttr(name string) {
	if _, ok := n.attrs[name]; ok {
		n.attrs = maps.Clone(n.attrs)
		delete(n.attrs, name)
	}
}

func withAttr(attrs opmeta.Attrs, name string, value *tfpb.AttrValue) opmeta.Attrs {
	changed := make(opmeta.Attrs, len(attrs)+1)
	maps.Copy(changed, attrs)
	changed[name] = value
	return changed
}

// Rewrite gives the node another op, attributes and data inputs, completed as by [Graph.Add]. It
// keeps its name, device, control edges and uses.
func (n *Node) Rewrite(op string, attrs opmeta.Attrs, inputs ...Output) {
	n.SetInputs(inputs...)
	n.setOp(op)
	if meta := n.Meta(); meta != nil {
		attrs = inferAttrs(meta, attrs, n.inputs)
	}
	n.setAttrs(attrs)
}

func (n *Node) setOp(op string) {
	n.op = op
	n.meta, _ = n.graph.library.ops.Lookup(op)
	n.graph.noteOp(n)
}

func (n *Node) setAttrs(attrs opmeta.Attrs) {
	if meta := n.Meta(); meta != nil {
		attrs = meta.FillDefaults(attrs)
	}
	n.attrs = attrs
	n.attachConstant()
}

// Callee returns the function that a call runs: the node's op if that is a function or has a [Body],
// or the attribute f of a PartitionedCall or StatefulPartitionedCall. It reports false for other nodes.
func (n *Node) Callee() (opmeta.Func, bool) {
	if n.isPartitionedCall() {
		f := n.attrs["f"].GetFunc()
		return opmeta.Func{Name: f.GetName(), Attrs: f.GetAttr()}, f != nil
	}
	if n.isDirectCall() {
		return opmeta.Func{Name: n.op, Attrs: n.attrs}, true
	}
	return opmeta.Func{}, false
}

func (n *Node) isDirectCall() bool {
	if n.meta == nil {
		return n.graph.library.Has(n.op)
	}
	return n.meta.Body != nil && !n.isOpaque
}

func (n *Node) isPartitionedCall() bool {
	return n.Is("PartitionedCall", "StatefulPartitionedCall", "BatchFunction")
}

// Functions returns the functions that the node can run: its op if it is a direct call, and then
// those that its attributes hold, in order of attribute name.
func (n *Node) Functions() []opmeta.Func {
	var functions []opmeta.Func
	if n.isDirectCall() {
		functions = append(functions, opmeta.Func{Name: n.op, Attrs: n.attrs})
	}
	return append(functions, functionsIn(n.attrs)...)
}

func functionsIn(attrs opmeta.Attrs) []opmeta.Func {
	var names []string
	for name, value := range attrs {
		if value.GetFunc() != nil || len(value.GetList().GetFunc()) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var functions []opmeta.Func
	for _, name := range names {
		list := attrs[name].GetList().GetFunc()
		if f := attrs[name].GetFunc(); f != nil {
			list = []*tfpb.NameAttrList{f}
		}
		for _, f := range list {
			functions = append(functions, opmeta.Func{Name: f.GetName(), Attrs: f.GetAttr()})
		}
	}
	return functions
}
