package simd

// scalarTable returns the Go twins: the specification, the portable fallback and the tests' reference.
func scalarTable() *Table {
	return &Table{
		Name: Scalar,

		Neg: negGo, Abs: absGo, Square: squareGo, Floor: floorGo, Sqrt: sqrtGo, Reciprocal: reciprocalGo,
		Rsqrt: rsqrtGo, Exp: expGo, Log: logGo, Tanh: tanhGo, Sigmoid: sigmoidGo, Erf: erfGo, Erfc: erfcGo,
		Swish: swishGo, HardSwish: hardSwishGo, HardSigmoid: hardSigmoidGo, Gelu: geluGo, GeluTanh: geluTanhGo, Elu: eluGo,
		Clamp: clampGo, LeakyRelu: leakyReluGo, Activate: activateGo,

		Add:               binaryGo(addGo, addScalarGo, swapped(addScalarGo)),
		Sub:               binaryGo(subGo, subScalarGo, scalarSubGo),
		Mul:               binaryGo(mulGo, mulScalarGo, swapped(mulScalarGo)),
		Div:               binaryGo(divGo, divScalarGo, scalarDivGo),
		Max:               binaryGo(maxGo, maxScalarGo, swapped(maxScalarGo)),
		Min:               binaryGo(minGo, minScalarGo, swapped(minScalarGo)),
		SquaredDifference: binaryGo(squaredDifferenceGo, squaredDifferenceScalarGo, swapped(squaredDifferenceScalarGo)),

		ScaleShift: scaleShiftGo, Affine: affineGo, Axpy: axpyGo, Lerp: lerpGo, Dot: dotGo, DotRows: dotRowsGo,

		ReduceSum: reductionGo(sumAllGo, addGo),
		ReduceMax: reductionGo(maxAllGo, maxGo),
		ReduceMin: reductionGo(minAllGo, minGo),

		Softmax: softmaxGo, LayerNorm: layerNormGo, LSTMCell: lstmCellGo, GRUCell: gruCellGo,
		AddRows: addRowsGo, MaxTaps: maxTapsGo, SumTaps: sumTapsGo, Transpose: transposeGo,

		Sin: sinGo, Cos: cosGo, Choose: chooseGo,
		Less: lessGo, LessEqual: lessEqualGo, Equal: equalGo, NotEqual: notEqualGo,

		Uint8ToFloat: toFloatGo[uint8], Int32ToFloat: toFloatGo[int32],
		FloatToUint8: toIntegerGo[uint8], FloatToInt32: toIntegerGo[int32],
		HalfToFloat: halfToFloatGo, FloatToHalf: floatToHalfGo,
		BFloat16ToFloat: bfloat16ToFloatGo, FloatToBFloat16: floatToBFloat16Go,
	}
}
