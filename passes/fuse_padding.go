package passes

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/shapes"
)

// fusePaddings makes a Pad with zeros the padding of the convolution or pooling that reads it.
var fusePaddings = atEach(fusePadding, opConv, opDepthwise, "MaxPool")

func fusePadding(r *rewriter, n *graph.Node) {
	im := r.imageOf(n)
	pad := im.value.Node
	addsZeros := pad.Is("Pad") || pad.Is("PadV2") && number(0).matches(pad.Input(2))
	if !addsZeros || !isPrivate(im.value) || !isPrivate(n.Input(0)) {
		return
	}
	margins, known := shapes.Ints(pad.Input(1).Constant())
	if known && im.expand != nil && len(margins) == 6 {
		margins = slices.Insert(margins, 2, 0, 0)
	} else if im.expand != nil {
		return
	}
	w, ok := windowOf(n)
	if !ok || w.paddings == nil || !isSpatialPadding(margins) || pad.Input(1).Constant().Rank() != 2 || pad.Input(1).Constant().Dim(1) != 2 {
		return
	}
	if n.Is("MaxPool") && (!w.isUnpadded() || !r.poolIgnoresZeros(n, pad.Input(0), margins)) {
		return
	}
	for i, margin := range margins {
		w.paddings[i] += margin
	}
	inputs := slices.Clone(n.Inputs())
	inputs[0] = r.lifted(im, n, pad.Input(0))
	r.replace(n, n.Op(), w.attrsFor(n), inputs...)
	r.hintInputShape(n)
}

// poolIgnoresZeros reports whether each window of a MaxPool holds a value of x that is no less than
// the zeros around x. The pool's own padding takes no part in the maximum.
func (r *rewriter) poolIgnoresZeros(pool *graph.Node, x graph.Output, margins []int) bool {
	sizes := pool.Attr("ksize").GetList().GetI()
	if !isRectified(x) || len(sizes) != 4 {
		return false
	}
	for i, margin := range margins {
		if int64(margin) >= sizes[i/2] || r.Of(x).Dim(i/2).Is(0) {
			return false
		}
	}
	return true
}

// hintInputShape tells a fused convolution what it will read, so that it can choose its algorithm.
func (r *rewriter) hintInputShape(n *graph.Node) {
	if n.Is(opConv) {
		n.SetAttr("input_shape", r.Of(n.Input(0)).Partial())
	}
}
