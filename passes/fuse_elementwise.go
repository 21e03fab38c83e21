package passes

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
)

// maxChainSteps bounds the ops in one fused chain, whose blocks must stay in the first-level cache.
const maxChainSteps = 24

// stepNames gives the step of a fused chain that each op becomes, besides the activations.
var stepNames = map[string]string{
	"Add": "Add", "AddV2": "Add", "BiasAdd": "Add", "Sub": "Sub", "Mul": "Mul", "RealDiv": "Div", "Div": "Div",
	"Maximum": "Maximum", "Minimum": "Minimum", "SquaredDifference": "SquaredDifference",
	"Neg": "Neg", "Abs": "Abs", "Square": "Square", "Floor": "Floor", "Sqrt": "Sqrt", "Rsqrt": "Rsqrt",
	"Reciprocal": "Reciprocal", "Inv": "Reciprocal", "Exp": "Exp", "Log": "Log", "Erf": "Erf", "Erfc": "Erfc",
}

// fuseElementwise makes one pass over memory of each group of elementwise ops that has one result.
var fuseElementwise = atEachBackward(fuseChain, slices.AppendSeq(slices.Clone(activationOps), maps.Keys(stepNames))...)

// stepOf returns the step that n is.
func (r *rewriter) stepOf(n *graph.Node) (activation, bool) {
	if function, ok := activationOf(n); ok || n == nil {
		return function, ok
	}
	name, ok := stepNames[n.Op()]
	if ok && n.Is("BiasAdd") {
		x, bias := r.Of(n.Input(0)), r.Of(n.Input(1))
		ok = isChannelsLast(n) && x.Rank() >= 2 && bias.Rank() == 1 && bias.Dim(0) == x.Dim(-1)
	}
	return activation{name: name}, ok && isFloat32(n.Output(0))
}

func fuseChain(r *rewriter, root *graph.Node) {
	if _, ok := r.stepOf(root); !ok || !r.canRun(opElementwise) {
		return
	}
	// A node joins once all its uses have, so the list is in reverse topological order.
	chain, usesInside := []*graph.Node{root}, map[*graph.Node]int{}
	for i := 0; i < len(chain); i++ {
		for _, input := range chain[i].Inputs() {
			n := input.Node
			if usesInside[n]++; usesInside[n] < n.NumUses() || len(n.ControlUsers()) > 0 || len(chain) == maxChainSteps {
				continue
			}
			// A smaller tensor would be computed again for each element that it is broadcast to.
			if _, ok := r.stepOf(n); ok && !mustBroadcast(r.Of(input), r.Of(root.Output(0))) {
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
	var names []string
	var operands []int
	var alphas []float32
	for _, n := range chain {
		step, _ := r.stepOf(n)
		names, alphas = append(names, step.name), append(alphas, step.alpha)
		operands = append(operands, slices.Index(values, n.Input(0)), slices.Index(values, n.Input(1)))
		values = append(values, n.Output(0))
	}
	r.replace(root, opElementwise, attrsOf("steps", names, "operands", operands, "alphas", alphas), inputs...)
}
