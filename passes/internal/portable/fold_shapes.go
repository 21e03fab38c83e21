package portable

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/infer"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// FoldShapes replaces the shape arithmetic whose result is known by constants. It folds other
// constants as it goes, because each kind of folding feeds the other.
func FoldShapes(c *rewrite.Context, f *graph.Function) error {
	order, err := f.Order()
	if err != nil {
		return err
	}
	table := c.Solver.NewTable(c.Args)
	dataflow := rewrite.HasDataflow(f)
	for _, n := range order {
		if n.IsRemoved() {
			continue
		}
		fold(c, n)
		table.Visit(n)
		// An op that is still here with constant inputs has failed, and must go on failing.
		if n.NumInputs() == 0 || isFoldable(n) || !rewrite.IsPure(n) {
			continue
		}
		if values := knownOutputs(table, n); values != nil {
			setConstants(n, values, dataflow)
		} else if zeros := knownZeros(c, table, n); zeros != nil {
			setConstants(n, []*tensor.Tensor{zeros}, dataflow)
		}
	}
	return c.Ctx.Err()
}

// knownOutputs returns the values of all n's outputs, or nil.
func knownOutputs(table *infer.Table, n *graph.Node) []*tensor.Tensor {
	var values []*tensor.Tensor
	for i := range n.NumOutputs() {
		fact := table.Of(n.Output(i))
		ints, ok := fact.Ints()
		if !ok {
			return nil
		}
		vector := rewrite.Int32Vector(ints...)
		if n.Output(i).DType() == tensor.Int64 {
			wide := make([]int64, len(ints))
			for j, x := range ints {
				wide[j] = int64(x)
			}
			vector = tensor.Vector(wide...)
		}
		value, err := vector.Reshape(fact.Partial().Dims...)
		if err != nil {
			return nil
		}
		values = append(values, value)
	}
	return values
}

// knownZeros returns the value of a ZerosLike of known shape, or nil. A masked recurrent layer makes
// a whole step only to take zeros like its output.
func knownZeros(c *rewrite.Context, table *infer.Table, n *graph.Node) *tensor.Tensor {
	if !n.Is("ZerosLike") || !n.Output(0).DType().IsPlain() {
		return nil
	}
	fact := table.Of(n.Output(0))
	dtype := n.Output(0).DType()
	length, known := table.Len(fact).Value()
	if !known || !fact.Partial().IsFullyKnown() || length > min(maxGeneratedBytes, c.SpareBytes)/dtype.Size() {
		return nil
	}
	zeros, err := tensor.New(dtype, fact.Partial().Dims...)
	if err != nil {
		return nil
	}
	c.SpareBytes -= byteSize(zeros)
	return zeros
}
