package fused

import "github.com/kfrt/kfrt/opmeta"

// OpSparseEmbedding combines, for each row of a sparse matrix of ids, the rows of a table that they name. Negative ids are
// left out, and a row with no ids gives zeros. Its attributes are a [SparseEmbedding].
const OpSparseEmbedding = "_KfrtSparseEmbedding"

// The inputs of [OpSparseEmbedding].
const (
	TableInput = iota
	SparseIndicesInput
	SparseIDsInput
	SparseShapeInput
	SparseWeightsInput
)

// SparseEmbedding says how rows are combined.
type SparseEmbedding struct {
	// Combiner is "Sum", "Mean" or "SqrtN".
	Combiner string `attr:"combiner"`
	// HasWeights adds [SparseWeightsInput], with a factor for each id. "Mean" then divides by their sum and "SqrtN" by their
	// norm, and both leave out the ids whose weights are not positive.
	HasWeights bool `attr:"num_weights,count"`
}

func init() {
	opmeta.Register(opmeta.Op(OpSparseEmbedding).Input("table: float", "indices: int64", "ids: int64", "dense_shape: int64").
		Input("weights: num_weights * float").Output("output: float").
		Attr("combiner: {'Sum', 'Mean', 'SqrtN'}", "num_weights: int >= 0 = 0").Shape(sparseEmbeddingShape).Cost(sparseEmbeddingCost))
}

func sparseEmbeddingShape(c *opmeta.ShapeContext) opmeta.Fact {
	return opmeta.Shaped(c.Input(SparseShapeInput).AsShape().Dim(0), c.Input(TableInput).Dim(1))
}

func sparseEmbeddingCost(c *opmeta.CostContext) opmeta.Cost {
	const operationsPerElement = 100
	rows := max(c.Inputs[SparseIDsInput].Len(), c.Outputs[0].Dim(0))
	return opmeta.Cost{Operations: operationsPerElement * rows * c.Outputs[0].Dim(1)}
}
