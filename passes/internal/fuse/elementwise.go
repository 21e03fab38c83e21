package fuse

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// maxChainSteps bounds the ops in one fused chain, whose blocks must stay in the first-level cache.
const maxChainSteps = 24

// stepNames gives the step of a fused chain that each op becomes, besides the activations.
var stepNames = map[string]string{
	"Add": "Add", "AddV2": "Add", "BiasAdd": "Add", "Sub": "Sub", "Mul": "Mul", "RealDiv": "Div", "Div": "Div",
	"Maximum": "Maximum", "Minimum": "Minimum", "SquaredDifference": "SquaredDifference",
	"Neg": "Neg", "Abs": "Abs", "Square": "Square", "Floor": "Floor", "Sqrt": "Sqrt", "Rsqrt": "Rsqrt",
	"Reciprocal": "Reciprocal", "Inv": "Reciprocal", "Exp": "Exp", "Log": "Log", "Erf": "Erf", "Erfc": "Erfc",
	"Sin": "Sin", "Cos": "Cos", "Log1p": "Log1p",
}

// Elementwise makes one pass over memory of each group of elementwise ops that has one result.
var Elementwise = atEachBackward(fuseChain, slices.AppendSeq(slices.Clone(activationOps), maps.Keys(stepNames))...)

// step is one function of a chain.
type step struct {
	name  string
	alpha float32
}

// stepOf returns the step that n is.
func stepOf(r *rewrite.Rewriter, n *graph.Node) (step, bool) {
	if activation, ok := activationOf(n); ok {
		return step{activation.Name(), activation.Alpha}, true
	}
	if n == nil || n.IsOpaque() {
		return step{}, false
	}
	name, ok := stepNames[n.Op()]
	if n.Is("BiasAdd") {
		x, bias := r.Of(n.Input(0)), r.Of(n.Input(1))
		ok = rewrite.IsChannelsLast(n) && x.Rank() >= 2 && bias.Rank() == 1 && bias.Dim(0) == x.Dim(-1)
	}
	return step{name: name}, ok && rewrite.IsFloat32(n.Output(0))
}

func fuseChain(r *rewrite.Rewriter, root *graph.Node) {
	if _, ok := stepOf(r, root); !ok || !r.CanRun(fused.OpElementwise) {
		return
	}
	// A node joins once all its uses have, so the list is in reverse topological order.
	chain := []*graph.Node{root}
	usesInside := map[*graph.Node]int{}
	for i := 0; i < len(chain); i++ {
		for _, input := range chain[i].Inputs() {
			n := input.Node
			usesInside[n]++
			if usesInside[n] < n.NumUses() || len(n.ControlUsers()) > 0 || len(chain) == maxChainSteps {
				continue
			}
			// A smaller tensor would be computed again for each element that it is broadcast to.
			if _, ok := stepOf(r, n); ok && !mustBroadcast(r.Of(input), r.Of(root.Output(0))) {
				chain = append(chain, n)
			}
		}
	}
	if len(chain) == 1 {
		return
	}
	slices.Reverse(chain)

	var inputs []graph.Output
	for _, n := range chain {
		for _, input := range n.Inputs() {
			if !slices.Contains(chain, input.Node) && !slices.Contains(inputs, input) {
				inputs = append(inputs, input)
			}
		}
	}
	values := slices.Clone(inputs)
	var program fused.Chain
	for _, n := range chain {
		step, _ := stepOf(r, n)
		program.Steps = append(program.Steps, step.name)
		program.Alphas = append(program.Alphas, step.alpha)
		// A unary step has no second input, whose index is then fused.NoOperand.
		program.Operands = append(program.Operands, slices.Index(values, n.Input(0)), slices.Index(values, n.Input(1)))
		values = append(values, n.Output(0))
	}
	rewrite.Replace(root, fused.OpElementwise, fused.Attrs(program), inputs...)
}
