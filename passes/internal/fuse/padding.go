package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
)

// Padding makes a Pad with zeros the padding of the convolution or pooling that reads it.
var Padding = atEach(fusePadding, fused.OpConv, fused.OpDepthwise, "MaxPool")

func fusePadding(r *rewrite.Rewriter, n *graph.Node) {
	im := imageOf(r, n)
	pad := im.value.Node
	addsZeros := pad.Is("Pad") || pad.Is("PadV2") && pattern.Number(0).Matches(pad.Input(2))
	if !addsZeros || !rewrite.IsPrivate(im.value) || !rewrite.IsPrivate(n.Input(0)) {
		return
	}
	margins, ok := marginsOf(pad, im)
	if !ok {
		return
	}
	w, ok := windowOf(n)
	if !ok || n.Is("MaxPool") && (!w.IsUnpadded() || !poolIgnoresZeros(r, n, pad.Input(0), margins)) {
		return
	}
	if !w.AddPadding(window.Height, margins[2], margins[3]) || !w.AddPadding(window.Width, margins[4], margins[5]) {
		return
	}
	inputs := slices.Clone(n.Inputs())
	inputs[0] = lifted(r, im, n, pad.Input(0))
	if conv, ok := read[fused.Conv](n, fused.OpConv); ok {
		conv.Window = w
		replaceConv(r, n, conv, inputs...)
	} else {
		rewrite.Replace(n, n.Op(), withWindow(n, w), inputs...)
	}
}

// marginsOf returns the zeros before and after each dimension of the window op's input, if a Pad adds none to
// the batch or the channels.
func marginsOf(pad *graph.Node, im image) ([]int, bool) {
	pairs := pad.Input(1).Constant()
	margins, isKnown := opmeta.IntsOf(pairs)
	if !isKnown || pairs.Rank() != 2 || pairs.Dim(1) != 2 || len(margins) < 2 {
		return nil, false
	}
	if im.expand != nil {
		margins = slices.Insert(margins, 2, 0, 0)
	}
	return margins, len(margins) == 8 && margins[0]|margins[1]|margins[6]|margins[7] == 0
}

// poolIgnoresZeros reports whether each window of a MaxPool holds a value of x that is no less than
// the zeros around x. The pool's own padding takes no part in the maximum. Nor does NaN, so a window that holds only
// NaN and such zeros changes its answer, which exact math forbids.
func poolIgnoresZeros(r *rewrite.Rewriter, pool *graph.Node, x graph.Output, margins []int) bool {
	sizes := pool.Attr("ksize").GetList().GetI()
	if !isRectified(x) || len(sizes) != 4 || r.IsExactMath() {
		return false
	}
	for i, margin := range margins {
		if int64(margin) >= sizes[i/2] || r.Of(x).Dim(i/2).Is(0) {
			return false
		}
	}
	return true
}
