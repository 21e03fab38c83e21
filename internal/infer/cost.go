package infer

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
)

// guessedSize stands in for a size that is not known.
const guessedSize = 16

// Cost estimates the work of a node. It reports false if it had to guess a size.
func (t *Table) Cost(n *graph.Node) (cost opmeta.Cost, isExact bool) {
	meta := n.Meta()
	if meta == nil {
		return cost, false
	}
	isExact = true
	describe := func(values []graph.Output) []opmeta.Operand {
		operands := make([]opmeta.Operand, len(values))
		for i, value := range values {
			shape := t.Of(value).Partial()
			isExact = isExact && shape.IsFullyKnown()
			if !shape.KnownRank {
				shape.Dims = []int{guessedSize}
			}
			for axis, size := range shape.Dims {
				if size < 0 {
					shape.Dims[axis] = guessedSize
				}
			}
			operands[i] = opmeta.Operand{DType: value.DType(), Shape: shape.Dims}
		}
		return operands
	}
	cost = meta.EstimateCost(&opmeta.CostContext{Attrs: n.Attrs(), Inputs: describe(n.Inputs()), Outputs: describe(n.Outputs())})
	return cost, isExact
}

// CostOfConstant estimates the work of a node whose inputs are all constant.
func (s *Solver) CostOfConstant(n *graph.Node) opmeta.Cost {
	cost, _ := s.newTable(nil).Cost(n)
	return cost
}
