package fused

import (
	"math"

	"github.com/kfrt/kfrt/opmeta"
)

// The ops that are built on matrix products.
const (
	// OpMatMul is activation(a·b*scale + bias + residual). Its attributes are a [MatMul].
	OpMatMul = "_KfrtMatMul"
	// OpDenseStack is several OpMatMul with constant matrices, each of which reads the one before. Its
	// attributes are a [DenseStack].
	OpDenseStack = "_KfrtDenseStack"
	// OpSqueezeExcite scales each channel of an image by a gate, which two dense layers make of the channels'
	// means. Its attributes are a [SqueezeExcite].
	OpSqueezeExcite = "_KfrtSqueezeExcite"
)

// The inputs of [OpMatMul] and of the convolutions. The scale and the bias have a value for each column, or
// are empty.
const (
	DataInput = iota
	WeightsInput
	ScaleInput
	BiasInput
	ResidualInput
)

// Epilogue is the work that follows a product.
type Epilogue struct {
	Activation Activation `attr:"activation,alpha"`
	// HasResidual adds [ResidualInput], which broadcasts with the product.
	HasResidual bool `attr:"num_residuals,count"`
}

// MatMul multiplies the last dimensions of the data by the first of the weights.
type MatMul struct {
	Epilogue
	// TransposeB is allowed if the weights are a matrix.
	TransposeB   bool `attr:"transpose_b"`
	ContractDims int  `attr:"contract_dims"`
}

// DenseStack describes the layers of a stack. After [DataInput] come the weights of all the layers, then their
// scales, and then their biases.
type DenseStack struct {
	Layers      int          `attr:"N"`
	Activations []Activation `attr:"activations,alphas"`
}

// Input returns the position of a layer's [WeightsInput], [ScaleInput] or [BiasInput].
func (s DenseStack) Input(layer, role int) int { return 1 + (role-WeightsInput)*s.Layers + layer }

// The inputs of [OpSqueezeExcite], after [DataInput]. Each filter has no size above 1 but its last two.
const (
	ReduceFilterInput = 1 + iota
	ReduceBiasInput
	ExpandFilterInput
	ExpandBiasInput
)

// SqueezeExcite holds the activations of the two layers.
type SqueezeExcite struct {
	Reduce Activation `attr:"activation,alpha"`
	Gate   Activation `attr:"gate"`
}

func init() {
	opmeta.Register(withResidual(withEpilogue(opmeta.Op(OpMatMul).Input("a: float", "b: float"))).Output("product: float").
		Attr("transpose_b: bool = false", "contract_dims: int >= 1 = 1").Shape(shapeOf(MatMul.shape)).Cost(matMulCost))
	opmeta.Register(opmeta.Op(OpDenseStack).Input("input: float", "weights: N * float", "scales: N * float", "biases: N * float").
		Output("output: float").Attr("N: int >= 1", "activations: list(string)", "alphas: list(float)").
		Shape(shapeOf(DenseStack.shape)).Cost(denseStackCost))
	opmeta.Register(opmeta.Op(OpSqueezeExcite).
		Input("input: float", "reduce_filter: float", "reduce_bias: float", "expand_filter: float", "expand_bias: float").
		Output("output: float").Attr(activationAttrs...).Attr("gate: string").SameShapeAs(DataInput))
}

func withEpilogue(op *opmeta.Builder) *opmeta.Builder {
	return op.Input("scale: float", "bias: float").Attr(activationAttrs...)
}

func withResidual(op *opmeta.Builder) *opmeta.Builder {
	return op.Input("residual: num_residuals * float").Attr("num_residuals: int >= 0 = 0")
}

func (e Epilogue) shapeAfter(c *opmeta.ShapeContext, product opmeta.Fact) opmeta.Fact {
	if !e.HasResidual {
		return product
	}
	return c.Broadcast(product, c.Input(ResidualInput))
}

func (m MatMul) shape(c *opmeta.ShapeContext) opmeta.Fact {
	a := c.Input(DataInput)
	b := c.Input(WeightsInput)
	if m.ContractDims < 1 || a.Rank() < m.ContractDims || b.Rank() < m.ContractDims {
		return opmeta.Fact{}
	}
	columns := b.Dims[m.ContractDims:]
	if m.TransposeB {
		columns = b.Dims[:1]
	}
	return m.shapeAfter(c, a.Splice(-m.ContractDims, m.ContractDims, columns...))
}

// matMulCost takes the volume of the product from the sizes of its three matrices.
func matMulCost(c *opmeta.CostContext) opmeta.Cost {
	volume := math.Sqrt(c.Inputs[DataInput].Len() * c.Inputs[WeightsInput].Len() * c.Outputs[0].Len())
	return opmeta.Cost{Operations: 2 * volume, Bytes: c.Traffic()}
}

func (s DenseStack) shape(c *opmeta.ShapeContext) opmeta.Fact {
	lastWeights := c.Input(s.Input(s.Layers-1, WeightsInput))
	return c.Input(DataInput).Splice(-1, 1, lastWeights.Dim(1))
}

func denseStackCost(c *opmeta.CostContext) opmeta.Cost {
	data := c.Inputs[DataInput]
	rows := data.Len() / max(data.Dim(-1), 1)
	cost := opmeta.Cost{Bytes: c.Traffic()}
	for _, constant := range c.Inputs[WeightsInput:] {
		cost.Operations += 2 * rows * constant.Len()
	}
	return cost
}
