package passes

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
)

// placeParts lets convolutions write straight into the concatenation of their channels. It becomes a chain that
// passes the whole on: first through those convolutions, and then through a copy of each other part.
var placeParts = atEach(placePart, "ConcatV2")

func placePart(r *rewriter, n *graph.Node) {
	if !r.joinsRows(n) || r.Of(n.Output(0)).Rank() != 4 || !r.canRun(opPlacedConv) {
		return
	}
	type part struct {
		value graph.Output
		first int
	}
	var made, copied []part
	channels := 0
	for _, value := range n.Inputs()[:n.NumInputs()-1] {
		width, known := r.Of(value).Dim(3).Value()
		if !known || width > maxWindowSize {
			return
		}
		if conv := value.Node; conv.Is(opConv) && isPrivate(value) && conv.NumInputs() <= residualInput && !hasControlEdges(conv) {
			made = append(made, part{value, channels})
		} else {
			copied = append(copied, part{value, channels})
		}
		channels += width
	}
	if len(made) == 0 || channels == 0 {
		return
	}
	var whole []graph.Output
	for i, p := range slices.Concat(made, copied) {
		op, attrs, inputs := opPlace, attrsOf(), []graph.Output{p.value}
		if i < len(made) {
			op, attrs, inputs = opPlacedConv, maps.Clone(p.value.Node.Attrs()), p.value.Node.Inputs()
			delete(attrs, "_output_shapes")
			delete(attrs, "num_residuals")
			attrs.Set("num_wholes", len(whole))
		}
		attrs.Set("first_channel", p.first)
		attrs.Set("channels", channels)
		inputs = slices.Concat(inputs, whole)
		switch {
		case i == len(made)+len(copied)-1:
			r.replace(n, op, attrs, inputs...)
		case i < len(made):
			p.value.Node.Rewrite(op, attrs, inputs...)
			whole = []graph.Output{p.value}
		default:
			whole = []graph.Output{r.add(n, "part", op, attrs, inputs...)}
		}
	}
}
