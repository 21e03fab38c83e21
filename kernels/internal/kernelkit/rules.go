package kernelkit

import "github.com/kfrt/kfrt/opmeta"

// The shape and cost functions that several families declare.

// ScalarShape is the shape function of a scalar.
func ScalarShape(*opmeta.ShapeContext) opmeta.Fact { return opmeta.Shaped() }

// RankShape returns the shape function of an output of which only the rank is known.
func RankShape(rank int) opmeta.ShapeFunc {
	return func(*opmeta.ShapeContext) opmeta.Fact { return opmeta.OfRank(rank) }
}

// ShapeIn returns the shape function of an output whose sizes are the elements of an input.
func ShapeIn(input int) opmeta.ShapeFunc {
	return func(c *opmeta.ShapeContext) opmeta.Fact { return c.Input(input).AsShape() }
}

// CopiesOutput is the cost function of an op that reads only as much of its inputs as it writes.
func CopiesOutput(c *opmeta.CostContext) (cost opmeta.Cost) {
	for _, output := range c.Outputs {
		cost.Bytes += 2 * output.Bytes()
	}
	return cost
}

// The operations that one element is worth, for [opmeta.Builder.CostPerElement].
const (
	// LoopOperations is an operator in a plain Go loop.
	LoopOperations = 50
	// StringOperations is hashing, parsing or formatting a short string.
	StringOperations = 2000
)
