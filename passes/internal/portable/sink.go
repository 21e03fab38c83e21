package portable

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// SinkConstants moves the constants that enter a TensorFlow 1 loop inside it, where they can be folded and fused.
func SinkConstants(_ *rewrite.Context, f *graph.Function) error {
	if !slices.ContainsFunc(f.Nodes(), rewrite.IsConstantEnter) {
		return nil
	}
	order, err := f.Order()
	for _, enter := range order {
		outer := enter.Input(0)
		if !rewrite.IsConstantEnter(enter) || enter.NumUses() == 0 || !rewrite.IsConstant(outer) {
			continue
		}
		inner := f.AddConst(enter.Name()+"/value", outer.Constant())
		inner.AddControlInputs(enter)
		enter.Output(0).ReplaceUses(inner.Output(0))
		// The Enter stays as the anchor. It must not hold on to weights that a kernel has packed.
		token := f.AddConst(enter.Name()+"/token", tensor.Scalar(true))
		token.AddControlInputs(outer.Node.ControlInputs()...)
		attrs := maps.Clone(enter.Attrs())
		delete(attrs, "T")
		delete(attrs, "_output_shapes")
		enter.Rewrite("Enter", attrs, token.Output(0))
	}
	return err
}
