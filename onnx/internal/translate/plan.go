package translate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
)

// plan is the nodes of a graph or a function that its outputs need, each after those that it reads. Files need not
// list them so, and are full of nodes that nothing reads.
type plan struct {
	nodes []*onnxpb.Node
	// isRead holds the names of the values that are needed, and free those of them that come from outside.
	isRead, free map[string]bool
}

// planner makes each plan once.
type planner map[any]*plan

func (p planner) ofGraph(g *onnxpb.Graph) *plan {
	if p[g] == nil {
		given := namesOf(g.GetInput())
		for _, initializer := range g.GetInitializer() {
			given = append(given, initializer.GetName())
		}
		for _, initializer := range g.GetSparseInitializer() {
			given = append(given, initializer.GetValues().GetName())
		}
		p[g] = p.make(g.GetNode(), given, namesOf(g.GetOutput()))
	}
	return p[g]
}

func (p planner) ofFunction(f *onnxpb.Function) *plan {
	if p[f] == nil {
		p[f] = p.make(f.GetNode(), f.GetInput(), f.GetOutput())
	}
	return p[f]
}

func namesOf(infos []*onnxpb.ValueInfo) []string {
	names := make([]string, len(infos))
	for i, info := range infos {
		names[i] = info.GetName()
	}
	return names
}

// nameOf returns the name by which errors and profiles know a node.
func nameOf(n *onnxpb.Node) string {
	if outputs := n.GetOutput(); n.GetName() == "" && len(outputs) > 0 && outputs[0] != "" {
		return outputs[0]
	}
	return cmp.Or(n.GetName(), n.GetOpType())
}

// reads lists the values that a node reads, those that its subgraphs take from around them included.
func (p planner) reads(n *onnxpb.Node) []string {
	names := slices.Clone(n.GetInput())
	for _, attribute := range n.GetAttribute() {
		if g := attribute.GetG(); g != nil {
			names = append(names, slices.Sorted(maps.Keys(p.ofGraph(g).free))...)
		}
	}
	return names
}

func (p planner) make(nodes []*onnxpb.Node, given, outputs []string) *plan {
	producers := map[string]*onnxpb.Node{}
	for _, name := range given {
		producers[name] = nil
	}
	for _, n := range nodes {
		for _, name := range n.GetOutput() {
			_, isTaken := producers[name]
			emit.Require(!isTaken || name == "", "value %q is defined twice, the second time by node %q", name, nameOf(n))
			producers[name] = n
		}
	}
	result := &plan{isRead: map[string]bool{}, free: map[string]bool{}}
	// A search in depth, with a stack of its own, since a chain of nodes may be as long as the file.
	type visit struct {
		node    *onnxpb.Node
		pending []string
	}
	isPlanned := map[*onnxpb.Node]bool{} // False while the node is on the stack.
	for stack := []visit{{pending: outputs}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		if len(top.pending) == 0 {
			if top.node != nil {
				isPlanned[top.node] = true
				result.nodes = append(result.nodes, top.node)
			}
			stack = stack[:len(stack)-1]
			continue
		}
		name := top.pending[0]
		top.pending = top.pending[1:]
		if name == "" {
			continue
		}
		result.isRead[name] = true
		producer, isDefined := producers[name]
		isDone, isSeen := isPlanned[producer]
		switch {
		case !isDefined:
			result.free[name] = true
		case isSeen:
			emit.Require(isDone, "node %q is part of a cycle", nameOf(producer))
		case producer != nil:
			isPlanned[producer] = false
			stack = append(stack, visit{producer, p.reads(producer)})
		}
	}
	return result
}
