package graph

import (
	"slices"
	"strconv"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tfpb"
)

// Graph is a set of uniquely named nodes and the edges between them.
type Graph struct {
	library *Library
	nodes   []*Node // by ID; nil where a node was removed
	byName  map[string]*Node
	// lastSuffix holds the last number that made a name unique, so that many requests for one
	// name do not each search from the start.
	lastSuffix map[string]int
	// source is the message that the graph was imported from, if any.
	source *tfpb.GraphDef
	// hasInterface says that the graph has held an argument or a result, and hasDataflow that it has
	// held a node that makes dead values or frames. They spare each inlining a search of the graph.
	hasInterface, hasDataflow bool
}

// New returns an empty graph whose nodes take their ops and functions from library. A nil library
// stands for a new one over the default ops.
func New(library *Library) *Graph { return newGraph(library, 0) }

func newGraph(library *Library, capacity int) *Graph {
	if library == nil {
		library = NewLibrary(nil, Limits{})
	}
	return &Graph{library: library, nodes: make([]*Node, 0, capacity), byName: make(map[string]*Node, capacity)}
}

// Library returns the library in which the graph's nodes find their ops and functions.
func (g *Graph) Library() *Library { return g.library }

// SetLibrary moves the graph to another library with the same ops, such as a clone of its own.
func (g *Graph) SetLibrary(library *Library) { g.library = library }

// Len returns the number of nodes.
func (g *Graph) Len() int { return len(g.byName) }

// NumIDs returns a number above every [Node.ID], to size a table indexed by node.
func (g *Graph) NumIDs() int { return len(g.nodes) }

// Node returns the node with this name, or nil.
func (g *Graph) Node(name string) *Node { return g.byName[name] }

// Nodes returns the nodes in the order in which they were added. The slice is a snapshot: a loop
// over it may change the graph, and should then skip nodes for which [Node.IsRemoved] holds.
func (g *Graph) Nodes() []*Node {
	nodes := make([]*Node, 0, g.Len())
	for _, n := range g.nodes {
		if n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// Add adds a node, under a name made unique with a numeric suffix if need be. Attributes that attrs
// lacks are inferred from the inputs (types and list lengths) or take their defaults, so attrs is
// often nil. Add checks nothing: that is for [Graph.Verify].
func (g *Graph) Add(name, op string, attrs opmeta.Attrs, inputs ...Output) *Node {
	n := g.newNode(g.uniqueName(name))
	n.Rewrite(op, attrs, inputs...)
	return n
}

func (g *Graph) newNode(name string) *Node {
	n := &Node{graph: g, id: len(g.nodes), name: name}
	g.nodes = append(g.nodes, n)
	g.byName[name] = n
	return n
}

func (g *Graph) uniqueName(base string) string {
	name := base
	for g.byName[name] != nil {
		if g.lastSuffix == nil {
			g.lastSuffix = map[string]int{}
		}
		g.lastSuffix[base]++
		name = base + "_" + strconv.Itoa(g.lastSuffix[base])
	}
	return name
}

// Remove removes nodes, with their inputs and all their control edges. Nodes that stay must not
// use their outputs: that is a mistake in the program, and panics.
func (g *Graph) Remove(nodes ...*Node) {
	neighbours := map[*Node]bool{}
	for _, n := range nodes {
		if n.IsRemoved() {
			continue
		}
		n.SetInputs()
		for _, other := range slices.Concat(n.controlInputs, n.controlUsers) {
			neighbours[other] = true
		}
		g.nodes[n.id] = nil
		delete(g.byName, n.name)
		n.graph = nil
		n.controlInputs = nil
		n.controlUsers = nil
	}
	for n := range neighbours {
		n.controlInputs = slices.DeleteFunc(n.controlInputs, (*Node).IsRemoved)
		n.controlUsers = slices.DeleteFunc(n.controlUsers, (*Node).IsRemoved)
	}
	for _, n := range nodes {
		if len(n.uses) > 0 {
			panic("graph: removed node " + strconv.Quote(n.name) + " is used by " + strconv.Quote(n.uses[0].Node.name))
		}
	}
}

// RemoveUnneeded keeps the nodes for which isRoot holds and all that they depend on, and removes
// the rest. It returns how many it removed.
func (g *Graph) RemoveUnneeded(isRoot func(*Node) bool) int {
	nodes := g.Nodes()
	var roots []*Node
	for _, n := range nodes {
		if isRoot(n) {
			roots = append(roots, n)
		}
	}
	needed := g.ancestors(roots, nil)
	unneeded := slices.DeleteFunc(nodes, func(n *Node) bool { return needed[n.id] })
	g.Remove(unneeded...)
	return len(unneeded)
}

// Clone returns a copy in the same library. Nodes keep their names and their order, but not their IDs.
func (g *Graph) Clone() *Graph {
	clone, _ := g.clone()
	return clone
}

// clone also returns the copy of each node, indexed by the ID of the original.
func (g *Graph) clone() (*Graph, []*Node) {
	clone := newGraph(g.library, g.Len())
	clone.source = g.source
	nodes, copies := g.Nodes(), make([]*Node, len(g.nodes))
	for _, n := range nodes {
		copies[n.id] = clone.addCopy(n.name, n)
	}
	for _, n := range nodes {
		twin := copies[n.id]
		for _, input := range n.inputs {
			twin.AddInput(copies[input.Node.id].Output(input.Index))
		}
		for _, control := range n.controlInputs {
			twin.linkControl(copies[control.id])
		}
	}
	return clone, copies
}

// addCopy adds a node that is like n, but has no edges.
func (g *Graph) addCopy(name string, n *Node) *Node {
	twin := g.newNode(g.uniqueName(name))
	twin.Device, twin.content = n.Device, n.content
	g.noteOp(twin)
	twin.inputs = make([]Output, 0, len(n.inputs))
	twin.usePositions = make([]int, 0, len(n.inputs))
	return twin
}

func (g *Graph) noteOp(n *Node) {
	g.hasInterface = g.hasInterface || n.isInterface()
	g.hasDataflow = g.hasDataflow || n.isEnter() || n.Is("Switch", "RefSwitch", "_SwitchN")
}
