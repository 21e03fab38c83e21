package graph

import (
	"strings"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// lastVersionWithoutScalarShapes is the last GraphDef version in which a Placeholder's empty shape
// meant an unknown one.
const lastVersionWithoutScalarShapes = 21

// Import converts a GraphDef, whose nodes may come in any order, and adds its functions to library.
// A nil library stands for a new one over the default ops. Absent attributes get their defaults.
func Import(def *tfpb.GraphDef, library *Library) (*Graph, error) {
	if library == nil {
		library = NewLibrary(nil, Limits{})
	}
	if err := library.checkSize(len(def.GetNode())); err != nil {
		return nil, err
	}
	for _, function := range def.GetLibrary().GetFunction() {
		if name := function.GetSignature().GetName(); library.isOp(name) {
			return nil, status.Errorf(status.InvalidArgument, "function %q has the name of an op", name)
		}
	}
	if err := library.AddLibrary(def.GetLibrary()); err != nil {
		return nil, err
	}
	g := newGraph(library, len(def.GetNode()))
	g.source = def
	for _, nodeDef := range def.GetNode() {
		n, err := g.importNode(nodeDef, nodeDef.GetAttr())
		if err != nil {
			return nil, err
		}
		if g.hasLegacyShape(n) {
			n.SetAttr("shape", tensor.PartialShape{})
		}
	}
	for _, n := range g.nodes {
		if err := n.importInputs(n.importTensor); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *Graph) hasLegacyShape(n *Node) bool {
	if n.op != "Placeholder" || g.source.GetVersions().GetProducer() > lastVersionWithoutScalarShapes {
		return false
	}
	shape := n.source.GetAttr()["shape"].GetShape()
	return shape != nil && !shape.GetUnknownRank() && len(shape.GetDim()) == 0
}

func (g *Graph) importNode(def *tfpb.NodeDef, attrs opmeta.Attrs) (*Node, error) {
	if err := g.checkNewName(def.GetName()); err != nil {
		return nil, err
	}
	if def.GetOp() == "" {
		return nil, status.Errorf(status.InvalidArgument, "node %q has no op", def.GetName())
	}
	n := g.newNode(def.GetName())
	n.Device, n.source = def.GetDevice(), def
	n.setOp(def.GetOp())
	n.setAttrs(attrs)
	return n, nil
}

func (g *Graph) checkNewName(name string) error {
	switch {
	case name == "":
		return status.Errorf(status.InvalidArgument, "node %d has no name", len(g.nodes))
	case name[0] == '^' || strings.Contains(name, ":"):
		return status.Errorf(status.InvalidArgument, "%q cannot be the name of a node", name)
	case g.byName[name] != nil:
		return status.Errorf(status.InvalidArgument, "two nodes are named %q", name)
	}
	return nil
}

// importInputs links the control inputs of the node's source, and hands the others to addData.
func (n *Node) importInputs(addData func(name string) error) error {
	names := n.source.GetInput()
	n.inputs = make([]Output, 0, len(names))
	n.usePositions = make([]int, 0, len(names))
	for _, name := range names {
		sourceName, isControl := strings.CutPrefix(name, "^")
		switch {
		case isControl:
			source := n.graph.byName[sourceName]
			if source == nil {
				return n.errorf(status.InvalidArgument, "control input %q names no node", name)
			}
			if !n.waitsFor(source) {
				n.linkControl(source)
			}
		case len(n.controlInputs) > 0:
			return n.errorf(status.InvalidArgument, "data input %q follows a control input", name)
		default:
			if err := addData(name); err != nil {
				return status.WithNode(err, n.name, n.op)
			}
		}
	}
	return nil
}

func (n *Node) importTensor(name string) error {
	sourceName, index, err := ParseTensorName(name)
	if err != nil {
		return err
	}
	source := n.graph.byName[sourceName]
	if source == nil {
		return status.Errorf(status.InvalidArgument, "input %q names no node", name)
	}
	n.AddInput(Output{source, index})
	return nil
}
