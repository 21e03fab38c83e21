package portable

import (
	"context"
	"slices"
	"time"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// A result may be maxWidening times as large as its op's inputs, as int8 weights are once they
	// are floats, or else maxGeneratedBytes. A larger Fill or Tile is quicker to compute than to keep.
	maxWidening       = 4
	maxGeneratedBytes = 4 << 20
)

// FoldConstants runs, once and for all, the pure ops whose inputs are all constant.
func FoldConstants(c *rewrite.Context, f *graph.Function) error {
	order, err := f.Order()
	if err != nil {
		return err
	}
	for _, n := range order {
		if !n.IsRemoved() {
			fold(c, n)
		}
	}
	return c.Ctx.Err()
}

// fold replaces n by constants if it can. An op that fails is left to fail when, and if, it runs.
func fold(c *rewrite.Context, n *graph.Node) {
	if c.Environment == nil || !isFoldable(n) || c.Ctx.Err() != nil {
		return
	}
	inputs := make([]*tensor.Tensor, n.NumInputs())
	read, freed := 0, 0
	for i, input := range n.Inputs() {
		inputs[i] = input.Constant()
		read += byteSize(inputs[i])
		if input.Node.NumUses() == 1 {
			freed += byteSize(inputs[i])
		}
	}
	limit := min(max(read, maxGeneratedBytes/maxWidening), (c.SpareBytes+freed)/maxWidening) * maxWidening
	values := evaluateWithinBudget(c, n, inputs, max(limit, 1))
	made := 0
	for _, value := range values {
		made += byteSize(value)
	}
	if values == nil || made > limit {
		return
	}
	c.SpareBytes = min(c.SpareBytes+freed-made, c.FoldedBytes)
	setConstants(n, values, false)
}

func isFoldable(n *graph.Node) bool {
	isVariable := func(input graph.Output) bool { return !input.Is("Const") || input.Constant() == nil }
	return n.NumInputs() > 0 && !slices.ContainsFunc(n.Inputs(), isVariable) && rewrite.IsPure(n) && !n.IsUnused() &&
		n.NumOutputs() > 0 && !slices.ContainsFunc(n.Outputs(), func(o graph.Output) bool { return !rewrite.IsData(o.DType()) })
}

func byteSize(t *tensor.Tensor) int {
	size := t.Len() * t.DType().Size()
	if t.DType() == tensor.String {
		for _, text := range tensor.Flat[string](t) {
			size += len(text)
		}
	}
	return size
}

// heap gives folded constants memory that belongs to no host.
type heap struct{}

func (heap) Allocate(bytes int) (tensor.Buffer, error) {
	return tensor.Buffer{Bytes: aligned.Bytes(bytes)}, nil
}

// evaluateWithinBudget is evaluate for a node whose work fits in what is left of the budget.
func evaluateWithinBudget(c *rewrite.Context, n *graph.Node, inputs []*tensor.Tensor, maxBytes int) []*tensor.Tensor {
	budget := &c.SpareFolding
	cost := c.Solver.CostOfConstant(n)
	// Work in proportion to the constants is always done: weights are stored in one form and used in another.
	const freeOperationsPerByte = 64
	operations := max(cost.Operations-freeOperationsPerByte*cost.Bytes, 0)
	if operations > budget.Operations || budget.Time <= 0 {
		return nil
	}
	budget.Operations -= operations
	const freeTimePerByte = 20 * time.Nanosecond
	allowance := budget.Time + time.Duration(min(cost.Bytes, float64(maxBytes)))*freeTimePerByte
	ctx, cancel := context.WithTimeout(c.Ctx, allowance)
	defer cancel()
	start := time.Now()
	values := evaluate(ctx, c.Environment, n, inputs, maxBytes)
	budget.Time = min(budget.Time, allowance-time.Since(start))
	return values
}

// evaluate returns n's outputs as plain tensors of at most maxBytes each, or nil if its kernel fails.
func evaluate(ctx context.Context, env *fallback.Environment, n *graph.Node, inputs []*tensor.Tensor, maxBytes int) []*tensor.Tensor {
	limits := env.Limits.WithDefaults()
	limits.TensorBytes = min(limits.TensorBytes, maxBytes)
	// The model's files and resources are out of reach here.
	sandbox := &fallback.Environment{Host: env.Host, Ops: env.Ops, Kernels: env.Kernels, Limits: limits, ExactMath: env.ExactMath}
	kernel, err := sandbox.NewKernel(fallback.Node{Name: n.Name(), Op: n.Op(), Attrs: n.Attrs()})
	if err != nil || kernel.IsAsync() {
		return nil
	}
	for _, input := range inputs {
		input.Retain()
	}
	invoker := invoke.New(sandbox.Host, sandbox, sandbox.Limits.WithDefaults().TensorBytes, heap{})
	outputs := make([]*tensor.Tensor, kernel.NumOutputs())
	invoker.SetContext(ctx)
	if invoker.Invoke((*invoke.Kernel)(kernel), inputs, outputs, 0) != nil {
		return nil
	}
	for i, output := range outputs {
		if outputs[i], err = output.Reshape(output.Shape()...); err != nil {
			return nil
		}
	}
	return outputs
}

// setConstants replaces n's outputs by values, which wait for what n's constant inputs waited for.
// With anchored set they wait for n's other inputs too, and so keep their frame and deadness.
func setConstants(n *graph.Node, values []*tensor.Tensor, anchored bool) {
	sources := slices.Clone(n.Inputs())
	for _, source := range sources {
		if source.Is("Const") {
			n.AddControlInputs(source.Node.ControlInputs()...)
		} else if anchored {
			n.AddControlInputs(rewrite.Pivot(source))
		}
	}
	for _, use := range n.Uses() {
		if index := use.Source().Index; index > 0 {
			part := n.Graph().AddConst(n.Name()+"/folded", values[index])
			part.AddControlInputs(n.ControlInputs()...)
			use.Node.SetInput(use.Input, part.Output(0))
		}
	}
	n.SetConst(values[0])
	for _, source := range sources {
		if source.Is("Const") && !source.Node.IsRemoved() && source.Node.IsUnused() {
			n.Graph().Remove(source.Node) // So that its memory can go at once.
		}
	}
}
