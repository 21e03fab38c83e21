package graph

import (
	"maps"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// producerVersion is the GraphDef version of TensorFlow 2.19, whose ops kfrt implements.
const producerVersion = 2129

// GraphDef converts the graph to a message. Its library holds the functions that the graph was
// imported with, as they are now, and any others that its nodes can reach. For a graph that was
// imported and not changed, the message is equal to the one it came from.
func (g *Graph) GraphDef() (*tfpb.GraphDef, error) {
	var imported []string
	for _, def := range g.source.GetLibrary().GetFunction() {
		imported = append(imported, def.GetSignature().GetName())
	}
	def, err := g.export(imported)
	if err != nil || g.source == nil {
		return def, err
	}
	def.Versions = g.source.Versions
	def.Version = g.source.Version
	def.DebugInfo = g.source.DebugInfo
	def.ProtoReflect().SetUnknown(g.source.ProtoReflect().GetUnknown())
	if library := g.source.Library; library != nil {
		def.Library = &tfpb.FunctionDefLibrary{
			Function: def.GetLibrary().GetFunction(), Gradient: library.Gradient, RegisteredGradients: library.RegisteredGradients,
		}
		def.Library.ProtoReflect().SetUnknown(library.ProtoReflect().GetUnknown())
	}
	for i, n := range g.Nodes() {
		if g.hasLegacyShape(n) && n.attrs["shape"].GetShape().GetUnknownRank() {
			def.Node[i].Attr["shape"] = n.source.Attr["shape"]
		}
	}
	return def, nil
}

// export writes the nodes, the named functions, and every function that either can reach.
func (g *Graph) export(functions []string) (*tfpb.GraphDef, error) {
	def := &tfpb.GraphDef{Versions: &tfpb.VersionDef{Producer: producerVersion}}
	for _, n := range g.Nodes() {
		nodeDef, err := n.export(spellInGraph)
		if err != nil {
			return nil, err
		}
		def.Node = append(def.Node, nodeDef)
		functions = g.library.appendReferences(functions, n.op, n.attrs)
	}
	defs, err := g.library.reachable(functions)
	if len(defs) > 0 {
		def.Library = &tfpb.FunctionDefLibrary{Function: defs}
	}
	return def, err
}

// appendReferences appends every name in a node that can be that of a function.
func (l *Library) appendReferences(names []string, op string, attrs opmeta.Attrs) []string {
	if !l.isOp(op) {
		names = append(names, op)
	}
	for _, f := range functionsIn(attrs) {
		names = l.appendReferences(append(names, f.Name), "", f.Attrs)
	}
	return names
}

// reachable exports the functions among names, and then those that they refer to.
func (l *Library) reachable(names []string) ([]*tfpb.FunctionDef, error) {
	var defs []*tfpb.FunctionDef
	seen := map[string]bool{}
	for ; len(names) > 0; names = names[1:] {
		if seen[names[0]] || !l.Has(names[0]) {
			continue
		}
		seen[names[0]] = true
		def, err := l.FunctionDef(names[0])
		if err != nil {
			return nil, err
		}
		defs = append(defs, def)
		for _, n := range def.GetNodeDef() {
			names = l.appendReferences(names, n.GetOp(), n.GetAttr())
		}
	}
	return defs, nil
}

// spellInGraph names inputs as a GraphDef does, where "node" and "node:0" are the same. It keeps
// the original spelling as long as that still means the input.
func spellInGraph(inputs []Output, original []string) ([]string, error) {
	names := make([]string, len(inputs))
	for i, input := range inputs {
		if input.Node.IsSymbolic() {
			return nil, input.Node.errorf(status.NotFound, "no known signature gives a position to output %q", input)
		}
		names[i] = input.String()
		if input.Index == 0 && (i >= len(original) || original[i] != names[i]) {
			names[i] = input.Node.name
		}
	}
	return names, nil
}

func (n *Node) export(spell func(inputs []Output, original []string) ([]string, error)) (*tfpb.NodeDef, error) {
	if n.name == "" {
		return nil, status.Errorf(status.InvalidArgument, "node %d, of op %q, has no name", n.id, n.op)
	}
	original := n.source.GetInput()
	split := slices.IndexFunc(original, func(name string) bool { return strings.HasPrefix(name, "^") })
	if split < 0 {
		split = len(original)
	}
	inputs, err := spell(n.inputs, original[:split])
	if err != nil {
		return nil, err
	}
	attrs, err := n.exportAttrs()
	if err != nil {
		return nil, err
	}
	def := &tfpb.NodeDef{
		Name: n.name, Op: n.op, Device: n.Device, Attr: attrs, Input: slices.Concat(inputs, n.spellControls(original[split:])),
		ExperimentalDebugInfo: n.source.GetExperimentalDebugInfo(),
	}
	if n.op == n.source.GetOp() {
		def.ExperimentalType = n.source.GetExperimentalType()
		def.ProtoReflect().SetUnknown(n.source.ProtoReflect().GetUnknown())
	}
	return def, nil
}

// spellControls keeps the original names, which may repeat, as long as they are the same set.
func (n *Node) spellControls(original []string) []string {
	names := make([]string, len(n.controlInputs))
	for i, control := range n.controlInputs {
		names[i] = "^" + control.name
	}
	asSet := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	if len(original) > len(names) && slices.Equal(asSet(original), asSet(names)) {
		return original
	}
	return names
}

// exportAttrs leaves out the defaults that import added, and puts in a constant that is held as a tensor.
func (n *Node) exportAttrs() (opmeta.Attrs, error) {
	attrs := maps.Clone(n.attrs)
	if meta := n.Meta(); meta != nil && n.op == n.source.GetOp() {
		for _, def := range meta.Attrs {
			if _, wasGiven := n.source.GetAttr()[def.Name]; !wasGiven && attrs[def.Name] == def.Default {
				delete(attrs, def.Name)
			}
		}
	}
	if c := n.constant; c != nil && c.proto == nil {
		if dtype := c.value.DType(); dtype == tensor.Resource || dtype == tensor.Variant {
			return nil, n.errorf(status.Unimplemented, "a constant of dtype %v cannot be written to a file", dtype)
		}
		attrs["value"] = opmeta.Value(c.value)
	}
	return attrs, nil
}
