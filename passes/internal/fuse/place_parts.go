package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// PlaceParts lets convolutions write straight into the concatenation of their channels. It becomes a chain that
// passes the whole on: first through those convolutions, and then through a copy of each other part.
var PlaceParts = atEach(placePart, "ConcatV2")

// channelPart is one input of a concatenation.
type channelPart struct {
	value graph.Output
	first int
}

func placePart(r *rewrite.Rewriter, n *graph.Node) {
	if !joinsRows(r, n) || r.Of(n.Output(0)).Rank() != 4 || !r.CanRun(fused.OpPlacedConv) {
		return
	}
	var made, copied []channelPart
	channels := 0
	for _, value := range n.Inputs()[:n.NumInputs()-1] {
		width, isKnown := r.Of(value).Dim(3).Value()
		if !isKnown || width > maxWindowSize {
			return
		}
		conv, isConv := read[fused.Conv](value.Node, fused.OpConv)
		if isConv && !conv.HasResidual && rewrite.IsPrivate(value) && !rewrite.HasControlEdges(value.Node) {
			made = append(made, channelPart{value, channels})
		} else {
			copied = append(copied, channelPart{value, channels})
		}
		channels += width
	}
	if len(made) == 0 || channels == 0 {
		return
	}
	var whole []graph.Output
	for i, part := range slices.Concat(made, copied) {
		place := fused.Place{First: part.first, Channels: channels}
		op := fused.OpPlace
		attrs := fused.Attrs(place)
		inputs := []graph.Output{part.value}
		if i < len(made) {
			conv, _ := read[fused.Conv](part.value.Node, fused.OpConv)
			op = fused.OpPlacedConv
			attrs = fused.Attrs(fused.PlacedConv{
				Place: place, Window: conv.Window, Activation: conv.Activation, InputShape: conv.InputShape, Continues: i > 0,
			})
			inputs = part.value.Node.Inputs()
		}
		inputs = slices.Concat(inputs, whole)
		switch {
		case i == len(made)+len(copied)-1:
			rewrite.Replace(n, op, attrs, inputs...)
		case i < len(made):
			part.value.Node.Rewrite(op, attrs, inputs...)
			whole = []graph.Output{part.value}
		default:
			whole = []graph.Output{r.Add(n, "part", op, attrs, inputs...)}
		}
	}
}
