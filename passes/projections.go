package passes

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

// hoistProjections finds a recurrent layer's product of each step's input with constant weights,
// and does it for all steps at once before the loop, which then reads the product's rows. One
// large product reads the weights once, where the loop read them at every step.
func (s *nest) hoistProjections() {
	if !s.canRun("BatchMatMulV2") {
		return
	}
	for _, n := range s.body().Nodes() {
		if n.Is("MatMul") && !n.IsRemoved() && !n.Attr("transpose_a").GetB() && !hasControlEdges(n) {
			s.hoistProjection(n)
		}
	}
	s.body().RemoveDead()
}

func (s *nest) hoistProjection(product *graph.Node) {
	item, weights := product.Input(0).Node, product.Input(1)
	if !item.Is("TensorListGetItem") || !item.Input(0).Is(graph.OpArg) || weights.Constant() == nil || weights.Constant().Rank() != 2 {
		return
	}
	variable := int(item.Input(0).Node.Attr("index").GetI())
	list := s.inputs[variable]
	if !s.isInvariant(variable) || !list.Is("TensorListFromTensor") {
		return
	}
	depth, width := weights.Constant().Dim(0), weights.Constant().Dim(1)
	transposed := product.Attr("transpose_b").GetB()
	if transposed {
		depth, width = width, depth
	}
	// With these shapes the product cannot fail, should the loop make no step.
	steps := list.Node.Input(0)
	if fact := s.Of(steps); fact.Rank() != 3 || !fact.Dim(2).Is(depth) || steps.DType() != weights.DType() || steps.IsRef() {
		return
	}

	name := s.node.Name() + "/" + product.Name()
	all := s.f.Add(name, "BatchMatMulV2", attrsOf("adj_y", transposed), steps, s.copyOut(weights.Node).Output(0))
	all.AddControlInputs(list.Node.ControlInputs()...)
	last := product
	if add := product.SoleUser(); add.Is("BiasAdd", "AddV2", "Add") && !hasControlEdges(add) {
		if bias := add.Input(1).Constant(); bias != nil && bias.Shape().Equal(tensor.Shape{width}) && isChannelsLast(add) {
			all, last = s.copyOut(add, all.Output(0), s.copyOut(add.Input(1).Node).Output(0)), add
		}
	}
	rowShape := int32Vector(-1, width)
	rows := s.f.Add(name+"/rows", "TensorListFromTensor", nil, all.Output(0), s.constant(all, "row_shape", rowShape))
	last.Rewrite("TensorListGetItem", attrsOf("element_dtype", weights.DType()),
		s.addInvariant(rows.Output(0)), item.Input(1), s.body().AddConst(last.Name()+"/row_shape", rowShape).Output(0))
	last.AddControlInputs(item.ControlInputs()...)
}

// isChannelsLast reports whether a node has the default data format.
func isChannelsLast(n *graph.Node) bool {
	format := string(n.Attr("data_format").GetS())
	return format == "" || format == "NHWC" || format == "NDHWC"
}
