// Package quantize holds the passes that make 8-bit layers.
//
// However a model spells its quantisation, it is first brought to one form: float32 products whose weights lie on a
// grid, and whose inputs have been rounded. Constant folding does that for weights, and [Recognize] for the products
// that give raw sums. The fusion passes then gather epilogues as for any model, and [Layers] swaps in the integer ops.
// If the host has chosen 8 bits, it also rounds the weights and inputs that the model has not.
package quantize

import (
	"slices"
	"weak"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/calibration"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// Recognize restates integer products that are scaled back to floats as float32 layers of rounded inputs, and gives
// the other products of 8-bit integers their own op.
func Recognize(c *rewrite.Context, f *graph.Function) error {
	narrow := rewrite.Rule{Applies: isIntegerProduct, Rewrite: narrowIntegerProduct}
	if c.IsExactMath() {
		return narrow.Run(c, f)
	}
	scalesSums := func(op string) func(*graph.Node) bool {
		return func(n *graph.Node) bool { return n.Is(op) && slices.ContainsFunc(n.Inputs(), isCastOfSums) }
	}
	return run(c, f,
		rewrite.Rule{Applies: scalesSums("RealDiv"), Rewrite: recognizeKeras},
		rewrite.Rule{Applies: scalesSums("Mul"), Rewrite: recognizeScaledSums},
		rewrite.Rule{Applies: roundsAgain, Rewrite: func(r *rewrite.Rewriter, n *graph.Node) { r.Bypass(n, n.Input(0).Node.Input(0)) }},
		narrow)
}

func isCastOfSums(value graph.Output) bool {
	if !value.Is("Cast") {
		return false
	}
	for value = value.Node.Input(0); value.Node.Has(opmeta.View); {
		value = value.Node.Input(0)
	}
	return isIntegerProduct(value.Node) || value.Is(fused.OpIntegerMatMul, fused.OpIntegerConv)
}

// Layers gives dense layers and convolutions their integer ops, and keeps the values between them in 8 bits.
func Layers(c *rewrite.Context, f *graph.Function) error {
	plan := calibration.PlanOf(c.Ctx)
	switch {
	case c.Environment == nil || plan == nil && c.IsExactMath():
		return nil
	case plan != nil && plan.Recorder != nil:
		if _, err := calibration.RecorderIn(&c.Environment.Resources, plan.Recorder); err != nil {
			return err
		}
		return rewrite.Rule{Applies: isObservable, Rewrite: observe}.Run(c, f)
	}
	return run(c, f,
		rewrite.Rule{Applies: func(n *graph.Node) bool { return mayQuantize(plan, n) }, Rewrite: quantizeLayer},
		rewrite.Rule{Applies: func(n *graph.Node) bool { return plan != nil && isLargeLookup(n) }, Rewrite: quantizeTable},
		rewrite.Rule{Applies: rewrite.OneOf(fused.OpQuantize), Rewrite: quantizeDepthwise},
		rewrite.Rule{Applies: rewrite.OneOf(fused.OpQuantize), Rewrite: quantizeOutput})
}

func run(c *rewrite.Context, f *graph.Function, rules ...rewrite.Rule) error {
	for _, rule := range rules {
		if err := rule.Run(c, f); err != nil {
			return err
		}
	}
	return nil
}

// derive makes something of weights once in a run, so that the functions which share them also share the result.
func derive[T any](r *rewrite.Rewriter, weights *tensor.Tensor, how any, build func() T) T {
	type key struct {
		weights weak.Pointer[tensor.Tensor]
		how     any
	}
	at := key{weak.Make(weights), how}
	if r.Derived[at] == nil {
		r.Derived[at] = build()
	}
	return r.Derived[at].(T)
}

// shaped returns a tensor of values, which are as many as the shape holds.
func shaped[T any](values []T, shape ...int) *tensor.Tensor {
	t, _ := tensor.FromSlice(values, shape...)
	return t
}
