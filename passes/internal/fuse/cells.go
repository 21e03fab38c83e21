package fuse

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
)

// Cells makes one op of the gates of an LSTM or a GRU.
var Cells = atEach(func(r *rewrite.Rewriter, n *graph.Node) {
	if !rewrite.IsFloat32(n.Output(0)) || r.Of(n.Output(0)).Rank() != 2 {
		return
	}
	if n.Is("Mul") {
		fuseLSTMCell(r, n)
	} else {
		fuseGRUCell(r, n)
	}
}, "Mul", "Add", "AddV2")

// gates collects the equal blocks of columns into which one matrix is cut.
type gates struct {
	*rewrite.Rewriter
	matrix graph.Output
	blocks []graph.Output
}

func newGates(r *rewrite.Rewriter, count int) *gates {
	return &gates{Rewriter: r, blocks: make([]graph.Output, count)}
}

// block fits the block at an index, whether a Split or a slice takes it.
func (g *gates) block(index int) pattern.Pattern {
	toMatrix := func(value graph.Output) (graph.Output, bool) {
		matrix, start, ok := columnsOf(g.Rewriter, value)
		width, isKnown := g.Of(value).Dim(1).Value()
		return matrix, ok && isKnown && start == index*width && g.Of(matrix).Dim(1).Is(len(g.blocks)*width)
	}
	return pattern.Through(toMatrix, pattern.Capture(&g.matrix)).As(&g.blocks[index])
}

// columnsOf returns the matrix of which value is some adjacent columns, and the first of them.
func columnsOf(r *rewrite.Rewriter, value graph.Output) (matrix graph.Output, start int, ok bool) {
	n, part := value.Node, r.Of(value)
	switch {
	case n.Is("Split"):
		axis, _ := r.Of(n.Input(0)).Int()
		width, _ := part.Dim(1).Value()
		matrix = n.Input(1)
		start = value.Index * width
		ok = axis == 1 || axis == -1
	case n.Is("StridedSlice"):
		begin, hasBegin := r.Of(n.Input(1)).Ints()
		steps, hasSteps := r.Of(n.Input(3)).Ints()
		reshapes := n.Attr("ellipsis_mask").GetI()|n.Attr("new_axis_mask").GetI()|n.Attr("shrink_axis_mask").GetI() != 0
		if !hasBegin || !hasSteps || len(begin) != 2 || len(steps) != 2 || reshapes {
			return matrix, 0, false
		}
		if n.Attr("begin_mask").GetI()&2 == 0 {
			start = begin[1]
		}
		matrix, ok = n.Input(0), steps[0] == 1 && steps[1] == 1
	}
	return matrix, start, ok && part.Rank() == 2 && r.Of(matrix).Rank() == 2 && part.Dim(0) == r.Of(matrix).Dim(0)
}

// suits reports whether a state has the shape of each block, so that nothing is broadcast.
func (g *gates) suits(state opmeta.Fact) bool { return state.SameShape(g.Of(g.blocks[0])) }

func sigmoid(x pattern.Pattern) pattern.Pattern { return pattern.Op("Sigmoid", x) }

func tanh(x pattern.Pattern) pattern.Pattern { return pattern.Op("Tanh", x) }

func fuseLSTMCell(r *rewrite.Rewriter, hidden *graph.Node) {
	const input, forget, candidate, output = 0, 1, 2, 3
	var previous, carry graph.Output
	g := newGates(r, 4)
	next := pattern.Add(pattern.Mul(sigmoid(g.block(forget)), pattern.Capture(&previous)), pattern.Mul(sigmoid(g.block(input)), tanh(g.block(candidate))))
	if !pattern.Mul(sigmoid(g.block(output)), tanh(next.As(&carry))).Matches(hidden.Output(0)) || !g.suits(r.Of(previous)) ||
		!pattern.Encloses(hidden, carry, g.blocks[output]) || !pattern.Encloses(carry.Node, append(g.blocks, previous)...) || !r.CanRun(fused.OpLSTMCell) {
		return
	}
	cell := r.Add(hidden, "cell", fused.OpLSTMCell, nil, g.matrix, previous).Node
	r.Bypass(hidden, cell.Output(0))
	if !carry.Node.IsRemoved() {
		r.Bypass(carry.Node, cell.Output(1))
	}
}

func fuseGRUCell(r *rewrite.Rewriter, n *graph.Node) {
	const update, reset, candidate = 0, 1, 2
	var previous, updateGate graph.Output
	x, recurrent := newGates(r, 3), newGates(r, 3)
	gate := func(index int) pattern.Pattern { return sigmoid(pattern.Add(x.block(index), recurrent.block(index))) }
	kept := gate(update).As(&updateGate)
	fresh := tanh(pattern.Add(x.block(candidate), pattern.Mul(gate(reset), recurrent.block(candidate))))
	if pattern.Add(pattern.Mul(kept, pattern.Capture(&previous)), pattern.Mul(pattern.Op("Sub", pattern.Number(1), kept), fresh)).Matches(n.Output(0)) &&
		x.suits(r.Of(previous)) && recurrent.suits(r.Of(previous)) &&
		pattern.Encloses(n, append(append(x.blocks, recurrent.blocks...), previous)...) && r.CanRun(fused.OpGRUCell) {
		rewrite.Replace(n, fused.OpGRUCell, nil, x.matrix, recurrent.matrix, previous)
	}
}
