package fused

import "github.com/kfrt/kfrt/opmeta"

// The layers that work on each row by itself.
const (
	// OpLayerNorm normalises along the last axis. Its attributes are a [LayerNorm].
	OpLayerNorm = "_KfrtLayerNorm"
	// OpRotate turns each pair (a, b) of a row into (-b, a), for rotary embeddings. Its attributes are a [Rotate].
	OpRotate = "_KfrtRotate"
	// OpLSTMCell is the pointwise half of Keras's LSTM cell. Its outputs are the hidden state and the carry.
	OpLSTMCell = "_KfrtLSTMCell"
	// OpGRUCell is the pointwise half of Keras's GRU cell.
	OpGRUCell = "_KfrtGRUCell"
)

// The inputs of [OpLayerNorm] after [DataInput], with a value for each column.
const (
	GammaInput = 1 + iota
	BetaInput
)

// LayerNorm holds what is added to the variance.
type LayerNorm struct {
	Epsilon float32 `attr:"epsilon"`
	// IsRMS divides by the root of the mean square, and does not subtract the mean.
	IsRMS bool `attr:"is_rms"`
}

// Rotate says which elements make a pair.
type Rotate struct {
	// IsInterleaved pairs neighbours. Otherwise the row's first half is paired with its second.
	IsInterleaved bool `attr:"is_interleaved"`
}

// The inputs of [OpLSTMCell]. The gates are [batch, 4·units], in the order input, forget, candidate, output.
const (
	LSTMGatesInput = iota
	LSTMCarryInput
)

// The inputs of [OpGRUCell]. Each projection is [batch, 3·units], in the order update, reset, candidate.
const (
	GRUProjectionInput = iota
	GRURecurrentInput
	GRUStateInput
)

func init() {
	const normCost, gateCost = 10, 30
	opmeta.Register(opmeta.Op(OpLayerNorm).Input("x: float", "gamma: float", "beta: float").Output("y: float").
		Attr("epsilon: float", "is_rms: bool = false").SameShapeAs(DataInput).CostPerElement(normCost))
	opmeta.Register(opmeta.Op(OpRotate).Input("x: float").Output("y: float").Attr("is_interleaved: bool").SameShapeAs(DataInput))
	likeCarry := func(c *opmeta.ShapeContext) opmeta.Fact { return c.Input(LSTMCarryInput).Shape() }
	opmeta.Register(opmeta.Op(OpLSTMCell).Input("gates: float", "c_prev: float").Output("h: float", "c: float").
		Shape(likeCarry, likeCarry).CostPerElement(gateCost))
	opmeta.Register(opmeta.Op(OpGRUCell).Input("x: float", "recurrent: float", "h_prev: float").Output("h: float").
		SameShapeAs(GRUStateInput).CostPerElement(gateCost))
}
