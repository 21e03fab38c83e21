package passes

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/shapes"
)

// fuseCells makes one op of the gates of an LSTM or a GRU.
var fuseCells = atEach(func(r *rewriter, n *graph.Node) {
	if !isFloat32(n.Output(0)) || r.Of(n.Output(0)).Rank() != 2 {
		return
	}
	if n.Is("Mul") {
		r.fuseLSTMCell(n)
	} else {
		r.fuseGRUCell(n)
	}
}, "Mul", "Add", "AddV2")

// gates collects the equal blocks of columns into which one matrix is cut.
type gates struct {
	*rewriter
	matrix graph.Output
	blocks []graph.Output
}

func (r *rewriter) newGates(count int) *gates {
	return &gates{rewriter: r, blocks: make([]graph.Output, count)}
}

// block fits the block at an index, whether a Split or a slice takes it.
func (g *gates) block(index int) pattern {
	fits := func(value graph.Output, then func() bool) bool {
		matrix, start, ok := g.columnsOf(value)
		width, known := g.Of(value).Dim(1).Value()
		return ok && known && start == index*width && g.Of(matrix).Dim(1).Is(len(g.blocks)*width) && capture(&g.matrix)(matrix, then)
	}
	return pattern(fits).as(&g.blocks[index])
}

// columnsOf returns the matrix of which value is some adjacent columns, and the first of them.
func (r *rewriter) columnsOf(value graph.Output) (matrix graph.Output, start int, ok bool) {
	n, part := value.Node, r.Of(value)
	switch {
	case n.Is("Split"):
		axis, _ := r.Of(n.Input(0)).Int()
		width, _ := part.Dim(1).Value()
		matrix, start, ok = n.Input(1), value.Index*width, axis == 1 || axis == -1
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
func (g *gates) suits(state shapes.Fact) bool { return state.SameShape(g.Of(g.blocks[0])) }

func sigmoid(x pattern) pattern { return applied("Sigmoid", x) }

func tanh(x pattern) pattern { return applied("Tanh", x) }

func (r *rewriter) fuseLSTMCell(hidden *graph.Node) {
	const input, forget, candidate, output = 0, 1, 2, 3
	var previous, carry graph.Output
	g := r.newGates(4)
	next := plus(times(sigmoid(g.block(forget)), capture(&previous)), times(sigmoid(g.block(input)), tanh(g.block(candidate))))
	if !times(sigmoid(g.block(output)), tanh(next.as(&carry))).matches(hidden.Output(0)) || !g.suits(r.Of(previous)) ||
		!encloses(hidden, carry, g.blocks[output]) || !encloses(carry.Node, append(g.blocks, previous)...) || !r.canRun(opLSTMCell) {
		return
	}
	cell := r.add(hidden, "cell", opLSTMCell, nil, g.matrix, previous).Node
	r.bypass(hidden, cell.Output(0))
	if !carry.Node.IsRemoved() {
		r.bypass(carry.Node, cell.Output(1))
	}
}

func (r *rewriter) fuseGRUCell(n *graph.Node) {
	const update, reset, candidate = 0, 1, 2
	var previous, updateGate graph.Output
	x, recurrent := r.newGates(3), r.newGates(3)
	gate := func(index int) pattern { return sigmoid(plus(x.block(index), recurrent.block(index))) }
	kept := gate(update).as(&updateGate)
	fresh := tanh(plus(x.block(candidate), times(gate(reset), recurrent.block(candidate))))
	if plus(times(kept, capture(&previous)), times(applied("Sub", number(1), kept), fresh)).matches(n.Output(0)) &&
		x.suits(r.Of(previous)) && recurrent.suits(r.Of(previous)) &&
		encloses(n, append(append(x.blocks, recurrent.blocks...), previous)...) && r.canRun(opGRUCell) {
		r.replace(n, opGRUCell, nil, x.matrix, recurrent.matrix, previous)
	}
}
