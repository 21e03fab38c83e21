package fused

import (
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// OpAttention is softmax(steps(scale * query·keyᵀ + mask))·value. Its attributes are an [Attention].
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
	// Steps names the [ScoreStep] values that are applied in turn. Their operands follow the mask, and each
	// broadcasts as the mask does.
	Steps        []string       `attr:"steps"`
	OperandTypes []tensor.DType `attr:"Toperands"`
	// StrictKeys refuses a query and a key that differ in batch or heads, and StrictValues a value that differs
	// from the scores. Otherwise a size of 1 broadcasts.
	StrictKeys   bool `attr:"strict_keys"`
	StrictValues bool `attr:"strict_values"`
	// StrictOperands refuses an operand that would make the scores larger by broadcasting.
	StrictOperands bool `attr:"strict_operands"`
	// ZeroesNaN makes the weights 0 where the softmax gives NaN, as it does for a row that is all -Inf.
	ZeroesNaN bool `attr:"zeroes_nan"`
	// HasAppended adds two inputs after all others: more keys and as many values, which follow the first along the positions.
	HasAppended bool `attr:"num_appended,count"`
}

// EndOfOperands returns the position after the last operand of the steps, among that many inputs.
func (a Attention) EndOfOperands(inputs int) int {
	if a.HasAppended {
		return inputs - 2
	}
	return inputs
}

// FirstOperandInput returns the position of the first operand of the steps.
func (a Attention) FirstOperandInput() int {
	if a.HasMask {
		return MaskInput + 1
	}
	return MaskInput
}

// ScoreStep is one elementwise function of the scores x.
type ScoreStep = string

// The steps. Each takes one float32 operand y, unless it says otherwise.
const (
	AddStep ScoreStep = "Add"
	SubStep ScoreStep = "Sub" // x - y
	MulStep ScoreStep = "Mul"
	DivStep ScoreStep = "Div" // x / y
	MaxStep ScoreStep = "Maximum"
	// TanhStep takes no operand.
	TanhStep ScoreStep = "Tanh"
	// KeepStep takes a bool before y, and gives x where that is true and y elsewhere. FillStep does the opposite.
	KeepStep ScoreStep = "Keep"
	FillStep ScoreStep = "Fill"
)

// OperandTypesOf returns the dtypes of a step's operands, and false if there is no such step.
func OperandTypesOf(step ScoreStep) ([]tensor.DType, bool) {
	switch step {
	case AddStep, SubStep, MulStep, DivStep, MaxStep:
		return []tensor.DType{tensor.Float32}, true
	case KeepStep, FillStep:
		return []tensor.DType{tensor.Bool, tensor.Float32}, true
	}
	return nil, step == TanhStep
}

func init() {
	opmeta.Register(opmeta.Op(OpAttention).
		Input("query: float", "key: float", "value: float", "mask: num_masks * float", "operands: Toperands").
		Input("appended_key: num_appended * float", "appended_value: num_appended * float").Output("output: float").
		Attr("num_masks: int >= 0 = 0", "num_appended: int >= 0 = 0", "scale: float = 1", "heads_first: bool = false", "output_heads_first: bool = false").
		Attr("steps: list(string) = []", "Toperands: list({float, bool}) >= 0 = []").
		Attr("strict_keys: bool = false", "strict_values: bool = false", "strict_operands: bool = false", "zeroes_nan: bool = false").
		Shape(shapeOf(Attention.shape)).Cost(attentionCost))
}

// Axes returns the axes of the heads and of the positions in query, key and value.
func (a Attention) Axes() (heads, positions int) {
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
	heads, positions := a.Axes()
	rows := opmeta.Shaped(across(0), across(heads), query.Dim(positions), opmeta.Known(1))
	for _, operand := range c.Inputs[MaskInput:a.EndOfOperands(len(c.Inputs))] {
		rows = c.Broadcast(rows, operand)
	}
	if a.OutputHeadsFirst {
		return opmeta.Shaped(rows.Dim(0), rows.Dim(1), rows.Dim(2), value.Dim(3))
	}
	return opmeta.Shaped(rows.Dim(0), rows.Dim(2), rows.Dim(1), value.Dim(3))
}

func attentionCost(c *opmeta.CostContext) opmeta.Cost {
	a, _ := Read[Attention](c.Attrs) // Any layout will do for a node that is malformed.
	_, positions := a.Axes()
	keys := c.Inputs[KeyInput].Dim(positions)
	return opmeta.Cost{Operations: 2 * keys * (c.Inputs[QueryInput].Len() + c.Outputs[0].Len()), Bytes: c.Traffic()}
}
