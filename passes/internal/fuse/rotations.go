package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// Rotations makes one op of the slices with which a rotary embedding turns each pair (a, b) into (-b, a). The products with
// the sines and cosines are then one elementwise op.
var Rotations = atEach(fuseRotation, "ConcatV2", "Reshape")

// lastAxisSlice is the positions that a value takes from the last axis of a tensor, all of whose other axes it keeps.
type lastAxisSlice struct {
	whole               graph.Output
	first, step, length int
}

func fuseRotation(r *rewrite.Rewriter, n *graph.Node) {
	op := fused.Rotate{IsInterleaved: n.Is("Reshape")}
	pair := n
	rank := r.Of(n.Output(0)).Rank()
	if op.IsInterleaved {
		pair = n.Input(0).Node
		if axis := pair.Attr("axis").GetI(); !pair.Is("Pack") || pair.NumInputs() != 2 || axis != -1 && axis != int64(rank) {
			return
		}
	} else if n.NumInputs() != 3 || !joinsRows(r, n) {
		return
	}
	if !pair.Input(0).Is("Neg") || !rewrite.IsFloat32(n.Output(0)) || !r.CanRun(fused.OpRotate) {
		return
	}
	a, isSlice := lastAxisSliceOf(r, pair.Input(1))
	b, _ := lastAxisSliceOf(r, pair.Input(0).Node.Input(0))
	wantA, wantB := lastAxisSlice{a.whole, 0, 1, a.length}, lastAxisSlice{a.whole, a.length, 1, a.length}
	if op.IsInterleaved {
		wantA.step, wantB.step, wantB.first = 2, 2, 1
	}
	if isSlice && a == wantA && b == wantB && r.Of(a.whole).Dim(-1).Is(2*a.length) && r.Of(a.whole).SameShape(r.Of(n.Output(0))) {
		rewrite.Replace(n, fused.OpRotate, fused.Attrs(op), a.whole)
	}
}

func lastAxisSliceOf(r *rewrite.Rewriter, value graph.Output) (s lastAxisSlice, ok bool) {
	n, part := value.Node, r.Of(value)
	s.length, ok = part.Dim(-1).Value()
	s.step = 1
	switch {
	case n.Is("Split"):
		s.whole = n.Input(1)
		s.first = value.Index * s.length
	case n.Is("StridedSlice"):
		begin, hasBegin := r.Of(n.Input(1)).Ints()
		steps, hasSteps := r.Of(n.Input(3)).Ints()
		last := len(steps) - 1
		ellipsis := n.Attr("ellipsis_mask").GetI()
		if !hasBegin || !hasSteps || last < 0 || len(begin) != len(steps) || ellipsis>>last != 0 || ellipsis == 0 && len(steps) != part.Rank() ||
			n.Attr("new_axis_mask").GetI()|n.Attr("shrink_axis_mask").GetI() != 0 || slices.Min(steps) < 1 {
			return s, false
		}
		s.whole = n.Input(0)
		s.step = steps[last]
		if n.Attr("begin_mask").GetI()>>last&1 == 0 {
			s.first = begin[last]
		}
	default:
		return s, false
	}
	return s, ok && part.Splice(-1, 1).SameShape(r.Of(s.whole).Splice(-1, 1))
}
