package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// passConversion moves a Transpose past a node that quantises or dequantises with one scale.
func (l *layout) passConversion(n *graph.Node, order []int) {
	inputs := slices.Clone(n.Inputs())
	inputs[fused.DataInput] = l.before(n, inputs[fused.DataInput], order)
	switch {
	case rewrite.HasControlEdges(n):
	case n.Is(fused.OpDynamicQuantize):
		outputs := l.Add(n, "moved", n.Op(), nil, inputs...).Node.Outputs()
		outputs[0] = l.Add(n, "levels", "Transpose", nil, outputs[0], l.ints(n, order...))
		l.moving[outputs[0].Node] = order
		n.ReplaceWith(outputs, nil)
	case l.Len(l.Of(n.Input(fused.StepInput))).Is(1):
		l.moveAfter(n, order, withoutHints(n), inputs...)
	}
}
