package pattern

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// maxEnclosed is far more nodes than a pattern has. It stops a search that the inputs do not bound.
const maxEnclosed = 256

// Encloses reports whether the nodes between root and the inputs of its pattern serve root alone. If another
// node needed one of them, fusing would compute it twice. Only nodes of root's dtype count, so the constants
// and the arithmetic on shapes do not.
func Encloses(root *graph.Node, inputs ...graph.Output) bool {
	dtype := root.Output(0).DType()
	inside := []*graph.Node{root}
	for i := 0; i < len(inside); i++ {
		if len(inside) > maxEnclosed {
			return false
		}
		for _, input := range inside[i].Inputs() {
			if !input.Is("Const", "Fill") && input.DType() == dtype && !slices.Contains(inputs, input) && !slices.Contains(inside, input.Node) {
				inside = append(inside, input.Node)
			}
		}
	}
	isOutside := func(use graph.Use) bool { return !slices.Contains(inside, use.Node) }
	return !slices.ContainsFunc(inside[1:], func(n *graph.Node) bool {
		return len(n.ControlUsers()) > 0 || n.NumUses() > 2*len(inside) || slices.ContainsFunc(n.Uses(), isOutside)
	})
}

// Replace gives root another op and other inputs, and removes the nodes that only root needed. root keeps its
// name and its users, and waits for all that those nodes waited for. Type and length attributes follow from
// the inputs, so attrs is often nil.
func Replace(root *graph.Node, op string, attrs opmeta.Attrs, inputs ...graph.Output) {
	rewrite.Replace(root, op, attrs, inputs...)
}
