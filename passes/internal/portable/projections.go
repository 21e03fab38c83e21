package portable

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// hoistProjections finds a recurrent layer's product of each step's input with constant weights,
// and does it for all steps at once before the loop, which then reads the product's rows. One
// large product reads the weights once, where the loop read them at every step.
func hoistProjections(s *rewrite.Functional) {
	if !s.CanRun("BatchMatMulV2") {
		return
	}
	for _, n := range s.Body().Nodes() {
		if n.Is("MatMul") && !n.IsRemoved() && !n.Attr("transpose_a").GetB() && !rewrite.HasControlEdges(n) {
			hoistProjection(s, n)
		}
	}
	s.Body().RemoveDead()
}

func hoistProjection(s *rewrite.Functional, product *graph.Node) {
	item, weights := product.Input(0).Node, product.Input(1)
	if !item.Is("TensorListGetItem") || !item.Input(0).Is(graph.OpArg) || weights.Constant() == nil || weights.Constant().Rank() != 2 {
		return
	}
	variable := int(item.Input(0).Node.Attr("index").GetI())
	list := s.Arguments[variable]
	if !isInvariant(s, variable) || !list.Is("TensorListFromTensor") {
		return
	}
	depth := weights.Constant().Dim(0)
	width := weights.Constant().Dim(1)
	transposed := product.Attr("transpose_b").GetB()
	if transposed {
		depth, width = width, depth
	}
	// With these shapes the product cannot fail, should the loop make no step.
	steps := list.Node.Input(0)
	if fact := s.Of(steps); fact.Rank() != 3 || !fact.Dim(2).Is(depth) || steps.DType() != weights.DType() || steps.IsRef() {
		return
	}

	name := s.Node.Name() + "/" + product.Name()
	all := s.Function.Add(name, "BatchMatMulV2", rewrite.AttrsOf("adj_y", transposed), steps, copyOut(s, weights.Node).Output(0))
	all.AddControlInputs(list.Node.ControlInputs()...)
	last := product
	if add := product.SoleUser(); add.Is("BiasAdd", "AddV2", "Add") && !rewrite.HasControlEdges(add) {
		if bias := add.Input(1).Constant(); bias != nil && bias.Shape().Equal(tensor.Shape{width}) && rewrite.IsChannelsLast(add) {
			all = copyOut(s, add, all.Output(0), copyOut(s, add.Input(1).Node).Output(0))
			last = add
		}
	}
	rowShape := rewrite.Int32Vector(-1, width)
	rows := s.Function.Add(name+"/rows", "TensorListFromTensor", nil, all.Output(0), s.Constant(all, "row_shape", rowShape))
	last.Rewrite("TensorListGetItem", rewrite.AttrsOf("element_dtype", weights.DType()),
		addInvariant(s, rows.Output(0)), item.Input(1), s.Body().AddConst(last.Name()+"/row_shape", rowShape).Output(0))
	last.AddControlInputs(item.ControlInputs()...)
}
