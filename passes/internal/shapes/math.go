package shapes

import (
	"slices"
	"strings"
)

// UnaryOps lists the ops that map each element of their only input to one of their output.
var UnaryOps = strings.Fields(`Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Inv
	IsFinite IsInf IsNan LeakyRelu Log Log1p LogicalNot Neg OnesLike Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid
	Sign Sin Sinh Softplus Softsign Sqrt Square Tan Tanh ZerosLike ComplexAbs Real Imag Conj _KfrtActivation`)

// BroadcastOps lists the elementwise ops whose inputs all broadcast together.
var BroadcastOps = strings.Fields(`Add AddV2 Sub Mul Div RealDiv DivNoNan MulNoNan FloorDiv FloorMod Mod TruncateDiv
	Pow Maximum Minimum SquaredDifference Atan2 Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr
	BitwiseAnd BitwiseOr BitwiseXor Complex SelectV2 AddN _KfrtElementwise`)

func init() {
	register(sameShape, UnaryOps...)
	register(sameShape, strings.Fields(`Softmax LogSoftmax BiasAdd BiasAddV1 ClipByValue CheckNumerics Cumsum Cumprod
		ReverseV2 ReverseSequence MatrixBandPart LRN FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 Dequantize
		FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars AsString StringToNumber StringToHashBucketFast Bucketize
		_KfrtLayerNorm _KfrtScaleShift _KfrtSqueezeExcite`)...)
	register(elementwise, BroadcastOps...)
	register(equality, "Equal", "NotEqual")
	register(cast, "Cast")
	register(func(s site) Fact { return refine(s.in(1).shape(), s.in(2)) }, "Select")
	register(func(s site) Fact { return s.in(2).shape() }, "_KfrtGRUCell")
	listRules["_KfrtLSTMCell"] = func(s site) []Fact { return []Fact{s.in(1).shape(), s.in(1).shape()} }
	register(reduction, "Sum", "Mean", "Max", "Min", "Prod", "All", "Any", "ArgMax", "ArgMin")
	register(matMul, "MatMul")
	register(batchMatMul, "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
	register(fusedJoin, "_KfrtJoin")
	register(denseStack, "_KfrtDenseStack")
	register(fusedMatMul, "_KfrtMatMul")
	register(einsum, "Einsum")
	register(attention, "_KfrtAttention")
}

func sameShape(s site) Fact { return s.in(0).shape() }

func cast(s site) Fact { return s.in(0) }

// Broadcast returns the shape that two tensors broadcast to.
func (s *Solver) Broadcast(a, b Fact) Fact {
	if !a.Ranked || !b.Ranked {
		return Fact{}
	}
	if a.Rank() < b.Rank() {
		a, b = b, a
	}
	dims := slices.Clone(a.Dims)
	for i := 1; i <= b.Rank(); i++ {
		dims[len(dims)-i] = s.broadcast(s.size(a.Dim(-i)), b.Dim(-i))
	}
	return shaped(dims...)
}

func elementwise(s site) Fact {
	fact := s.in(0).shape()
	for _, other := range s.inputs() {
		fact = s.Broadcast(fact, other)
	}
	a, b := s.in(0).Values, s.in(1).Values
	if len(a) == 0 || len(b) == 0 || len(a) != len(b) && min(len(a), len(b)) != 1 || !s.node.Is("Mul", "Add", "AddV2", "FloorDiv") {
		return fact
	}
	fact.Values = make([]Dim, max(len(a), len(b)))
	for i := range fact.Values {
		x, y := a[i%len(a)], b[i%len(b)]
		switch _, byNumber := y.Value(); {
		case s.node.Is("Mul"):
			fact.Values[i] = s.Product(x, y)
		case !s.node.Is("FloorDiv"):
			fact.Values[i] = sum(x, y)
		case byNumber:
			fact.Values[i] = s.quotient(x, y)
		default:
			fact.Values[i] = Unknown
		}
	}
	return fact
}

func equality(s site) Fact {
	if !s.node.Attr("incompatible_shape_error").GetB() {
		return Fact{} // Shapes that do not broadcast give a scalar.
	}
	return elementwise(s)
}

// Axes marks the dimensions that a list of axes names. It reports false if one is out of range.
func Axes(axes []int, rank int) ([]bool, bool) {
	marked := make([]bool, max(rank, 0))
	for _, axis := range axes {
		axis, ok := Axis(axis, rank)
		if !ok {
			return nil, false
		}
		marked[axis] = true
	}
	return marked, rank >= 0
}

func reduction(s site) Fact {
	x := s.in(0)
	axes, known := s.in(1).Ints()
	reduced, ok := Axes(axes, x.Rank())
	if !known || !ok {
		return Fact{}
	}
	fact := shaped()
	for i, d := range x.Dims {
		if !reduced[i] {
			fact.Dims = append(fact.Dims, d)
		} else if s.node.Attr("keep_dims").GetB() {
			fact.Dims = append(fact.Dims, Known(1))
		}
	}
	if s.node.Is("Prod") && x.Values != nil && len(axes) == 1 {
		fact.Values = []Dim{s.Product(x.Values...)}
	}
	return fact
}

// matrixSides returns the rows and columns of the product of a's and b's last two dimensions.
func matrixSides(a, b Fact, transposeA, transposeB bool) []Dim {
	rows, columns := a.Dim(-2), b.Dim(-1)
	if transposeA {
		rows = a.Dim(-1)
	}
	if transposeB {
		columns = b.Dim(-2)
	}
	return []Dim{rows, columns}
}

func matMul(s site) Fact {
	return shaped(matrixSides(s.in(0), s.in(1), s.node.Attr("transpose_a").GetB(), s.node.Attr("transpose_b").GetB())...)
}

func batchMatMul(s site) Fact {
	a, b := s.in(0), s.in(1)
	if a.Rank() < 2 || b.Rank() < 2 {
		return Fact{}
	}
	batch := s.Broadcast(shaped(a.Dims[:a.Rank()-2]...), shaped(b.Dims[:b.Rank()-2]...))
	return shaped(append(batch.Dims, matrixSides(a, b, s.node.Attr("adj_x").GetB(), s.node.Attr("adj_y").GetB())...)...)
}

func denseStack(s site) Fact {
	input, layers := s.in(0), s.intAttr("N")
	if input.Rank() < 1 || layers < 1 || layers >= s.node.NumInputs() {
		return Fact{}
	}
	return resized(input, input.Rank()-1, s.in(layers).Dim(1))
}

func fusedMatMul(s site) Fact {
	a, b, contracted := s.in(0), s.in(1), s.intAttr("contract_dims")
	if contracted < 1 || a.Rank() < contracted || b.Rank() < contracted {
		return Fact{}
	}
	columns := b.Dims[contracted:]
	if s.node.Attr("transpose_b").GetB() {
		columns = b.Dims[:1]
	}
	return s.withResidual(shaped(slices.Concat(a.Dims[:a.Rank()-contracted], columns)...))
}

// withResidual broadcasts the product of a fused op with its optional fifth input.
func (s site) withResidual(product Fact) Fact {
	if s.node.NumInputs() < 5 {
		return product
	}
	return s.Broadcast(product, s.in(4))
}

func attention(s site) Fact {
	query, key, value := s.in(0), s.in(1), s.in(2)
	if query.Rank() != 4 || key.Rank() != 4 || value.Rank() != 4 {
		return shaped(Unknown, Unknown, Unknown, Unknown)
	}
	across := func(axis int) Dim { return s.broadcast(s.broadcast(query.Dim(axis), key.Dim(axis)), value.Dim(axis)) }
	rows := shaped(across(0), across(2), query.Dim(1), Known(1))
	if s.node.Attr("heads_first").GetB() {
		rows = shaped(across(0), across(1), query.Dim(2), Known(1))
	}
	if s.node.NumInputs() > 3 {
		rows = s.Broadcast(rows, s.in(3))
	}
	if s.node.Attr("output_heads_first").GetB() {
		return shaped(rows.Dim(0), rows.Dim(1), rows.Dim(2), value.Dim(3))
	}
	return shaped(rows.Dim(0), rows.Dim(2), rows.Dim(1), value.Dim(3))
}
