package passes

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/shapes"
)

// restoreDilations turns SpaceToBatchND, a convolution and BatchToSpaceND back into the dilated
// convolution that they stand for. Its padding is what the first adds and the last does not crop.
var restoreDilations = atEach(restoreDilation, "BatchToSpaceND")

func restoreDilation(r *rewriter, n *graph.Node) {
	conv, squeeze := n.Input(0).Node, (*graph.Node)(nil)
	if conv.Is("Squeeze") {
		conv, squeeze = conv.Input(0).Node, conv
	}
	if !conv.Is("Conv2D", "DepthwiseConv2dNative") {
		return
	}
	im := r.imageOf(conv)
	spread := im.value.Node
	if !spread.Is("SpaceToBatchND") || (squeeze == nil) != (im.expand == nil) || !isFloat32(im.value) ||
		!encloses(n, conv.Input(0), conv.Input(1)) || squeeze != nil && !removesHeight(squeeze) {
		return
	}
	block, known := r.Of(spread.Input(1)).Ints()
	restored, _ := r.Of(n.Input(1)).Ints()
	w, ok := windowOf(conv)
	if !known || !slices.Equal(block, restored) || len(block) != 3-im.firstAxis() || slices.Min(block) < 1 || slices.Max(block) > maxWindowSize ||
		!ok || !w.isUnpadded() || slices.Max(w.strides) > 1 || slices.Max(w.dilations) > 1 {
		return
	}
	copy(w.dilations[im.firstAxis():], block)
	for i := range 2 * len(block) {
		added, cropped := r.elementOf(spread.Input(2), i, 0), r.elementOf(n.Input(2), i, 0)
		if added.source != cropped.source || added.index != cropped.index {
			return
		}
		w.paddings[2*im.firstAxis()+i] = added.offset - cropped.offset
	}
	if !isSpatialPadding(w.paddings) {
		return
	}
	x := r.lifted(im, n, spread.Input(0))
	if squeeze == nil {
		r.replace(n, conv.Op(), w.attrsFor(conv), x, conv.Input(1))
	} else {
		r.replace(n, "Squeeze", squeeze.Attrs(), r.add(n, "dilated", conv.Op(), w.attrsFor(conv), x, conv.Input(1)))
	}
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
func (r *rewriter) elementOf(value graph.Output, index, depth int) element {
	const maxDepth = 16
	opaque := element{source: value, index: index}
	if constants, ok := shapes.Ints(value.Constant()); ok && index < len(constants) && max(constants[index], -constants[index]) <= maxWindowSize {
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
		return r.elementOf(n.Input(index/each), index%each, depth+1)
	case n.Is("ConcatV2") && slices.Equal(r.Of(n.Input(n.NumInputs()-1)).Values, []shapes.Dim{shapes.Known(0)}):
		for _, part := range n.Inputs() {
			each, _ := r.Len(r.Of(part)).Value()
			if index < each {
				return r.elementOf(part, index, depth+1)
			}
			index -= each
		}
	case n.Is("StridedSlice"):
		if first, ok := r.firstOfRows(n); ok {
			return r.elementOf(n.Input(0), first+index, depth+1)
		}
	case n.Is("Add", "AddV2"):
		for side := range 2 {
			if constant := r.Of(n.Input(side)); isConstant(n.Input(side)) && r.Of(n.Input(1-side)).SameShape(constant) {
				sum, term := r.elementOf(n.Input(1-side), index, depth+1), r.elementOf(n.Input(side), index, depth+1)
				if sum.offset += term.offset; term.source.Node == nil {
					return sum
				}
			}
		}
	}
	return opaque
}

// firstOfRows returns the flat index at which a slice of whole, adjacent rows starts.
func (r *rewriter) firstOfRows(slice *graph.Node) (int, bool) {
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
