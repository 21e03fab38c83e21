package executor

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxFrameDepth bounds the nesting of Switch/Merge loops, which the compiler and the runner recurse over.
const maxFrameDepth = 1000

// analysis is a function on its way to becoming a routine.
type analysis struct {
	function *graph.Function
	role     role
	routine  *routine
	// nodes is in an order in which each follows its inputs, and byID is indexed by the graph's IDs.
	nodes, byID []*node
	root        *scope
}

// node is what the compiler knows of a node of the graph.
type node struct {
	*graph.Node
	kind  kind
	scope *scope
	// entered is the scope that an Enter leads into.
	entered *scope
	// mayBeDead is true of the Switch/Merge ops and all that depends on them.
	mayBeDead bool
	// value is the node's first output, if that is the same whenever it is alive.
	value *tensor.Tensor

	kernel *fallback.Kernel
	// constants holds a kernel's constant inputs, except those that it has dropped.
	constants []*tensor.Tensor
	// callees are the functions that a call, If, Case or While runs.
	callees []*routine
}

// scope is the top level of a function, or a frame.
type scope struct {
	name     string
	parent   *scope
	depth    int
	children map[string]*scope
}

func (s *scope) child(name string) *scope {
	if s.children[name] == nil {
		s.children[name] = &scope{name: name, parent: s, depth: s.depth + 1, children: map[string]*scope{}}
	}
	return s.children[name]
}

// outputScope returns the scope of the node's users.
func (n *node) outputScope() *scope {
	switch n.kind {
	case kindEnter:
		return n.entered
	case kindExit:
		return n.scope.parent
	}
	return n.scope
}

func analyse(env *fallback.Environment, f *graph.Function, role role, r *routine) (*analysis, error) {
	order, err := f.Order()
	if err != nil {
		return nil, err
	}
	a := &analysis{function: f, role: role, routine: r, byID: make([]*node, f.NumIDs()), root: &scope{children: map[string]*scope{}}}
	for _, source := range order {
		n := &node{Node: source, kind: kindOf(env, source)}
		if err := a.place(n); err != nil {
			return nil, status.WithNode(err, n.Name(), n.Op())
		}
		if n.value, err = a.valueOf(n); err != nil {
			return nil, err
		}
		a.nodes, a.byID[n.ID()] = append(a.nodes, n), n
	}
	return a, nil
}

// predecessors returns the nodes that n waits for in its own iteration, once for each edge.
func (a *analysis) predecessors(n *node) []*node {
	sources := make([]*node, 0, n.NumInputs()+len(n.ControlInputs()))
	for _, input := range n.Inputs() {
		sources = append(sources, a.byID[input.Node.ID()])
	}
	for _, control := range n.ControlInputs() {
		sources = append(sources, a.byID[control.ID()])
	}
	// While the nodes are being placed, the source of a back edge may be still unknown.
	return slices.DeleteFunc(sources, func(source *node) bool {
		return source == nil || source.kind == kindNextIteration && n.kind == kindMerge
	})
}

// place finds the node's scope, and whether it may be dead. The verifier has seen that its inputs agree.
func (a *analysis) place(n *node) error {
	n.scope, n.mayBeDead = a.root, n.kind >= kindSwitch
	for _, source := range a.predecessors(n) {
		n.scope = source.outputScope()
		n.mayBeDead = n.mayBeDead || source.mayBeDead
	}
	switch {
	case n.kind == kindNextIteration && n.scope == a.root:
		return status.Errorf(status.InvalidArgument, "the node is in no frame")
	case n.kind != kindEnter:
		return nil
	}
	if n.scope.depth >= maxFrameDepth {
		return status.Errorf(status.ResourceExhausted, "frames are nested deeper than the limit of %d", maxFrameDepth)
	}
	n.entered = n.scope.child(string(n.Attr("frame_name").GetS()))
	return nil
}

func (a *analysis) valueOf(n *node) (*tensor.Tensor, error) {
	switch n.kind {
	case kindConstant:
		return n.Value()
	case kindEnter, kindSwitch:
		return a.constant(n.Input(0)), nil
	}
	return nil, nil
}

// constant returns the value that an output has whenever it is alive, or nil if that varies.
func (a *analysis) constant(o graph.Output) *tensor.Tensor {
	if source := a.byID[o.Node.ID()]; source != nil {
		return source.value
	}
	return nil
}
