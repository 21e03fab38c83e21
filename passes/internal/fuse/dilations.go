package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
)

// RestoreDilations turns SpaceToBatchND, a convolution and BatchToSpaceND back into the dilated
// convolution that they stand for. Its padding is what the first adds and the last does not crop.
var RestoreDilations = atEach(restoreDilation, "BatchToSpaceND")

func restoreDilation(r *rewrite.Rewriter, n *graph.Node) {
	conv := n.Input(0).Node
	var squeeze *graph.Node
	if conv.Is("Squeeze") {
		squeeze = conv
		conv = squeeze.Input(0).Node
	}
	if !conv.Is("Conv2D", "DepthwiseConv2dNative") {
		return
	}
	im := imageOf(r, conv)
	spread := im.value.Node
	if !spread.Is("SpaceToBatchND") || (squeeze == nil) != (im.expand == nil) || !rewrite.IsFloat32(im.value) ||
		!pattern.Encloses(n, conv.Input(0), conv.Input(1)) || squeeze != nil && !removesHeight(squeeze) {
		return
	}
	block, isKnown := r.Of(spread.Input(1)).Ints()
	restored, _ := r.Of(n.Input(1)).Ints()
	if !isKnown || !slices.Equal(block, restored) || len(block) != 3-im.firstAxis() || slices.Min(block) < 1 || slices.Max(block) > maxWindowSize {
		return
	}
	w, ok := windowOf(conv)
	if !ok || !w.IsUnpadded() || w.IsStrided() || w.IsDilated() {
		return
	}
	// margin is what one side of a dimension gains from the first op and does not lose in the last, or -1.
	margin := func(side int) int {
		added := elementOf(r, spread.Input(2), side, 0)
		cropped := elementOf(r, n.Input(2), side, 0)
		if added.source != cropped.source || added.index != cropped.index {
			return -1
		}
		return added.offset - cropped.offset
	}
	for i, dilation := range block {
		w.Dilations[im.firstAxis()+i] = dilation
		if !dividesIntoBlocks(r, spread, i, dilation) || !w.AddPadding(im.firstAxis()+i, margin(2*i), margin(2*i+1)) {
			return
		}
	}
	x := lifted(r, im, n, spread.Input(0))
	if squeeze == nil {
		rewrite.Replace(n, conv.Op(), withWindow(conv, w), x, conv.Input(1))
	} else {
		rewrite.Replace(n, "Squeeze", squeeze.Attrs(), r.Add(n, "dilated", conv.Op(), withWindow(conv, w), x, conv.Input(1)))
	}
}

// dividesIntoBlocks reports whether SpaceToBatchND is sure to accept a spatial size. Paddings that the graph
// computes from a remainder are there to make it so.
func dividesIntoBlocks(r *rewrite.Rewriter, spread *graph.Node, axis, block int) bool {
	before := elementOf(r, spread.Input(2), 2*axis, 0)
	after := elementOf(r, spread.Input(2), 2*axis+1, 0)
	size, isKnown := r.Of(spread.Input(0)).Dim(1 + axis).Value()
	return block == 1 || after.source.Node != nil || isKnown && (size+before.offset+after.offset)%block == 0
}

func removesHeight(squeeze *graph.Node) bool {
	axes := squeeze.Attr("squeeze_dims").GetList().GetI()
	return len(axes) == 1 && (axes[0] == 1 || axes[0] == -3)
}

// element is an integer: offset, plus the element of source at a flat index, unless source is zero.
type element struct {
	source        graph.Output
	index, offset int
}

// elementOf traces an element of a small integer tensor back through the ops that only move it or add
// a constant. With sizes that are not known, paddings and crops are computed from one remainder.
func elementOf(r *rewrite.Rewriter, value graph.Output, index, depth int) element {
	const maxDepth = 16
	opaque := element{source: value, index: index}
	if constants, ok := opmeta.IntsOf(value.Constant()); ok && index < len(constants) && max(constants[index], -constants[index]) <= maxWindowSize {
		return element{offset: constants[index]}
	}
	n := value.Node
	length, known := r.Len(r.Of(value)).Value()
	if !known || index >= length || depth == maxDepth {
		return opaque
	}
	switch {
	case n.Is("Pack") && n.Attr("axis").GetI() == 0:
		each := length / n.NumInputs()
		return elementOf(r, n.Input(index/each), index%each, depth+1)
	case n.Is("ConcatV2") && slices.Equal(r.Of(n.Input(n.NumInputs()-1)).Values, []opmeta.Dim{opmeta.Known(0)}):
		for _, part := range n.Inputs() {
			each, _ := r.Len(r.Of(part)).Value()
			if index < each {
				return elementOf(r, part, index, depth+1)
			}
			index -= each
		}
	case n.Is("StridedSlice"):
		if first, ok := firstOfRows(r, n); ok {
			return elementOf(r, n.Input(0), first+index, depth+1)
		}
	case n.Is("Add", "AddV2"):
		for side := range 2 {
			if constant := r.Of(n.Input(side)); rewrite.IsConstant(n.Input(side)) && r.Of(n.Input(1-side)).SameShape(constant) {
				sum := elementOf(r, n.Input(1-side), index, depth+1)
				term := elementOf(r, n.Input(side), index, depth+1)
				if term.source.Node == nil {
					sum.offset += term.offset
					return sum
				}
			}
		}
	}
	return opaque
}

// firstOfRows returns the flat index at which a slice of whole, adjacent rows starts.
func firstOfRows(r *rewrite.Rewriter, slice *graph.Node) (int, bool) {
	whole := r.Of(slice.Input(0))
	row, hasRow := r.Of(slice.Input(1)).Int()
	step, _ := r.Of(slice.Input(3)).Int()
	plain := slice.Attr("begin_mask").GetI()|slice.Attr("ellipsis_mask").GetI()|slice.Attr("new_axis_mask").GetI() == 0
	if !hasRow || row < 0 || row > maxWindowSize || step != 1 || !plain || whole.Rank() < 1 {
		return 0, false
	}
	width, known := r.Product(whole.Dims[1:]...).Value()
	return row * width, known && width <= maxWindowSize
}
