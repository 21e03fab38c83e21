package fused

import "github.com/kfrt/kfrt/opmeta"

// OpTinyLoop is a While of elementwise arithmetic. Its integers and booleans are scalars, and its floats are scalars or have
// one common shape. Its attributes are a [TinyLoop].
const OpTinyLoop = "_KfrtTinyLoop"

// TinyLoop numbers its values as a [Chain] does. The inputs are the loop's variables, and then constants.
type TinyLoop struct {
	// The steps of the chain are those of an elementwise op, and for scalars also comparisons, logical ops and Cast, which
	// makes a float of an integer.
	Chain
	// The first ConditionSteps steps compute the value Condition, and the others the Next value of each variable.
	ConditionSteps int   `attr:"condition_steps"`
	Condition      int   `attr:"condition"`
	Next           []int `attr:"next"`
}

func init() {
	const types = ": list({float, int32, bool})"
	opmeta.Register(opmeta.Op(OpTinyLoop).Input("variables: T", "constants: Tconstants").Output("results: T").
		Attr("T"+types, "Tconstants"+types+" >= 0", "steps: list(string)", "operands: list(int)", "alphas: list(float)").
		Attr("condition_steps: int >= 0", "condition: int >= 0", "next: list(int)").Shapes(tinyLoopShapes).Cost(tinyLoopCost))
}

func tinyLoopShapes(c *opmeta.ShapeContext) (facts []opmeta.Fact) {
	for i := range c.NumOutputs {
		facts = append(facts, c.Input(i).Shape())
	}
	return facts
}

// tinyLoopCost is a guess, since the trips are not known.
func tinyLoopCost(*opmeta.CostContext) opmeta.Cost { return opmeta.Cost{Operations: 1e6} }
