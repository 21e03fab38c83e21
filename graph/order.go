package graph

import "github.com/kfrt/kfrt/status"

// Order returns the nodes so that each follows its data and control inputs, keeping their present
// order where it can. The edges from NextIteration to Merge, which close loops, do not count. Any
// other cycle is InvalidArgument.
func (g *Graph) Order() ([]*Node, error) {
	const unseen, open, finished = 0, 1, 2
	type visit struct {
		node *Node
		next int // the predecessor to look at next
	}
	order := make([]*Node, 0, g.Len())
	state := make([]uint8, len(g.nodes))
	var path []visit
	for _, root := range g.nodes {
		if root == nil || state[root.id] != unseen {
			continue
		}
		state[root.id] = open
		path = append(path, visit{node: root})
		for len(path) > 0 {
			top := &path[len(path)-1]
			source := top.node.predecessor(top.next)
			top.next++
			switch {
			case source == nil:
				state[top.node.id] = finished
				order = append(order, top.node)
				path = path[:len(path)-1]
			case state[source.id] == finished || isBackEdge(source, top.node):
			case state[source.id] == open:
				return nil, source.errorf(status.InvalidArgument, "the node depends on itself, through %q", top.node.name)
			default:
				state[source.id] = open
				path = append(path, visit{node: source})
			}
		}
	}
	return order, nil
}

// predecessor counts through the data inputs and then the control inputs. It returns nil past the end.
func (n *Node) predecessor(i int) *Node {
	if i < len(n.inputs) {
		return n.inputs[i].Node
	}
	i -= len(n.inputs)
	if i < len(n.controlInputs) {
		return n.controlInputs[i]
	}
	return nil
}

func isBackEdge(from, to *Node) bool {
	return from.Is("NextIteration", "RefNextIteration") && to.Is("Merge", "RefMerge")
}

// ancestors marks, by ID, the roots and all that they depend on, without passing the feeds in cut.
func (g *Graph) ancestors(roots []*Node, cut feedSet) []bool {
	marked := make([]bool, len(g.nodes))
	var pending []*Node
	mark := func(n *Node) {
		if !marked[n.id] {
			marked[n.id], pending = true, append(pending, n)
		}
	}
	for _, root := range roots {
		mark(root)
	}
	for len(pending) > 0 {
		n := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for _, input := range n.inputs {
			if cut[input] == nil {
				mark(input.Node)
			}
		}
		for _, control := range n.controlInputs {
			if cut.standIn(control) == nil {
				mark(control)
			}
		}
	}
	return marked
}
