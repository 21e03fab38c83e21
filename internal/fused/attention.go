package fused

import "github.com/kfrt/kfrt/opmeta"

// OpAttention is softmax(scale * query·keyᵀ + mask)·value. Its attributes are an [Attention].
const OpAttention = "_KfrtAttention"

// The inputs of [OpAttention]. Query, key and value have rank 4, and broadcast along batch and heads.
const (
	QueryInput = iota
	KeyInput
	ValueInput
	MaskInput
)

// Attention describes scaled dot-product attention.
type Attention struct {
	// Scale is positive.
	Scale float32 `attr:"scale"`
	// HasMask adds [MaskInput], which broadcasts to [batch, heads, queries, keys].
	HasMask bool `attr:"num_masks,count"`
	// HeadsFirst means [batch, heads, positions, depth], and otherwise the positions come before the heads.
	HeadsFirst       bool `attr:"heads_first"`
	OutputHeadsFirst bool `attr:"output_heads_first"`
}

func init() {
	opmeta.Register(opmeta.Op(OpAttention).
		Input("query: float", "key: float", "value: float", "mask: num_masks * float").Output("output: float").
		Attr("num_masks: int >= 0 = 0", "scale: float = 1", "heads_first: bool = false", "output_heads_first: bool = false").
		Shape(shapeOf(Attention.shape)).Cost(attentionCost))
}

// axes returns the axes of the heads and of the positions in query, key and value.
func (a Attention) axes() (heads, positions int) {
	if a.HeadsFirst {
		return 1, 2
	}
	return 2, 1
}

func (a Attention) shape(c *opmeta.ShapeContext) opmeta.Fact {
	query := c.Input(QueryInput)
	key := c.Input(KeyInput)
	value := c.Input(ValueInput)
	if query.Rank() != 4 || key.Rank() != 4 || value.Rank() != 4 {
		return opmeta.OfRank(4)
	}
	across := func(axis int) opmeta.Dim {
		return c.BroadcastDims(c.BroadcastDims(query.Dim(axis), key.Dim(axis)), value.Dim(axis))
	}
	heads, positions := a.axes()
	rows := opmeta.Shaped(across(0), across(heads), query.Dim(positions), opmeta.Known(1))
	if a.HasMask {
		rows = c.Broadcast(rows, c.Input(MaskInput))
	}
	if a.OutputHeadsFirst {
		return opmeta.Shaped(rows.Dim(0), rows.Dim(1), rows.Dim(2), value.Dim(3))
	}
	return opmeta.Shaped(rows.Dim(0), rows.Dim(2), rows.Dim(1), value.Dim(3))
}

func attentionCost(c *opmeta.CostContext) opmeta.Cost {
	a, _ := Read[Attention](c.Attrs) // Any layout will do for a node that is malformed.
	_, positions := a.axes()
	keys := c.Inputs[KeyInput].Dim(positions)
	return opmeta.Cost{Operations: 2 * keys * (c.Inputs[QueryInput].Len() + c.Outputs[0].Len()), Bytes: c.Traffic()}
}
