//go:build !noasm && (amd64 || arm64)

package simd

// routines is the generated assembly of one instruction set. The assembly trusts its arguments, so
// the methods that make a [Table] of it check every slice first. Counts are positive, and counts
// and strides are in elements.
type routines struct {
	lanes int

	sin, cos unaryRoutine
	// These take whole vectors only.
	less, lessEqual, equal, notEqual comparisonRoutine
	choose                           func(dst *uint32, condition *bool, then, otherwise *uint32, vectors int)

	neg, abs, square, floor, sqrt, reciprocal, rsqrt, exp, log, tanh, sigmoid, erf, erfc unaryRoutine
	swish, hardSwish, hardSigmoid, gelu, geluTanh, elu, clamp, leakyRelu, affine         unaryRoutine

	// These compute src op alpha, or, reversed, alpha op src.
	addAlpha, subAlpha, mulAlpha, divAlpha, maxAlpha, minAlpha, squaredDifferenceAlpha unaryRoutine
	subReversed, divReversed                                                           unaryRoutine

	add, sub, mul, div, max, min, squaredDifference, axpy, lerp binaryRoutine

	scaleShift func(dst, src, scale, shift *float32, rows, cols int)

	dot                                func(a, b *float32, count int) float32
	addRows                            func(dst, src, weights *float32, to, from *int, rows, cols int)
	dotRows                            func(dst, matrix, vector *float32, rows, cols, stride int)
	sumAll, maxAll, minAll             allRoutine
	sumRows, maxRows, minRows          rowsRoutine
	sumColumns, maxColumns, minColumns columnsRoutine
	sumTaps, maxTaps                   tapsRoutine

	softmax func(dst, src *float32, rows, cols, stride int, scale float32)
	// residual may be nil, and divisor is cols.
	layerNorm func(dst, src, residual, gamma, beta *float32, rows, cols int, divisor, epsilon float32)
	// The gates lie stride apart.
	lstmCell, gruCell cellRoutine

	// transpose moves a source of tiles*lanes rows by lanes columns.
	transpose func(dst, src *float32, tiles, dstStride, srcStride int)

	// The casts take whole vectors only.
	uint8ToFloat                 func(dst *float32, src *uint8, vectors int)
	int32ToFloat                 func(dst *float32, src *int32, vectors int)
	floatToUint8                 func(dst *uint8, src *float32, vectors int)
	floatToInt32                 func(dst *int32, src *float32, vectors int)
	halfToFloat, bfloat16ToFloat func(dst *float32, src *uint16, vectors int)
	floatToHalf, floatToBFloat16 func(dst *uint16, src *float32, vectors int)
}

type (
	unaryRoutine      func(dst, src *float32, rows, cols, stride int, alpha, beta float32)
	binaryRoutine     func(dst, a, b *float32, rows, cols, aStride, bStride int, alpha float32)
	allRoutine        func(src *float32, count int) float32
	rowsRoutine       func(dst, src *float32, rows, cols int)
	columnsRoutine    func(acc, src *float32, rows, cols, stride int)
	tapsRoutine       func(dst, src *float32, taps *int, tapCount, pixels, channels, step int, scale float32)
	comparisonRoutine func(dst *bool, a, b *float32, vectors int)
	cellRoutine       func(a, b, c, d *float32, count, stride int)
)

// table wraps the routines. smallTranspose takes matrices with a side shorter than a vector.
func (r *routines) table(name string, smallTranspose transposer) *Table {
	return &Table{
		Name: name,

		Neg: r.neg.plain, Abs: r.abs.plain, Square: r.square.plain, Floor: r.floor.plain, Sqrt: r.sqrt.plain,
		Reciprocal: r.reciprocal.plain, Rsqrt: r.rsqrt.plain, Exp: r.exp.plain, Log: r.log.plain,
		Tanh: r.tanh.plain, Sigmoid: r.sigmoid.plain, Erf: r.erf.plain, Erfc: r.erfc.plain,
		Swish: r.swish.plain, HardSwish: r.hardSwish.plain, HardSigmoid: r.hardSigmoid.plain,
		Gelu: r.gelu.plain, GeluTanh: r.geluTanh.plain, Elu: r.elu.plain,
		Clamp: r.clamp.apply, LeakyRelu: r.leakyRelu.withAlpha, Activate: r.activator(),

		Add:               r.add.forms(r.addAlpha, r.addAlpha),
		Sub:               r.sub.forms(r.subAlpha, r.subReversed),
		Mul:               r.mul.forms(r.mulAlpha, r.mulAlpha),
		Div:               r.div.forms(r.divAlpha, r.divReversed),
		Max:               r.max.forms(r.maxAlpha, r.maxAlpha),
		Min:               r.min.forms(r.minAlpha, r.minAlpha),
		SquaredDifference: r.squaredDifference.forms(r.squaredDifferenceAlpha, r.squaredDifferenceAlpha),

		ScaleShift: r.applyScaleShift, Affine: r.affine.apply, Lerp: r.lerp.apply, Dot: r.applyDot, DotRows: r.applyDotRows,
		Axpy: func(dst, x []float32, alpha float32) { r.axpy.apply(dst, dst, x, alpha) },

		ReduceSum: reduction(r.sumAll.sum, r.sumRows, r.sumColumns),
		ReduceMax: reduction(r.maxAll.largest, r.maxRows, r.maxColumns),
		ReduceMin: reduction(r.minAll.smallest, r.minRows, r.minColumns),

		Softmax: r.applySoftmax, LayerNorm: r.applyLayerNorm, LSTMCell: r.applyLSTMCell, GRUCell: r.applyGRUCell,
		AddRows: r.applyAddRows, MaxTaps: r.applyMaxTaps, SumTaps: r.applySumTaps, Transpose: r.transposer(smallTranspose),

		Sin: r.sin.plain, Cos: r.cos.plain, Choose: r.applyChoose,
		Less: r.comparison(r.less, lessGo), LessEqual: r.comparison(r.lessEqual, lessEqualGo),
		Equal: r.comparison(r.equal, equalGo), NotEqual: r.comparison(r.notEqual, notEqualGo),

		Uint8ToFloat:    cast(r.lanes, r.uint8ToFloat, toFloatGo[uint8]),
		Int32ToFloat:    cast(r.lanes, r.int32ToFloat, toFloatGo[int32]),
		FloatToUint8:    cast(r.lanes, r.floatToUint8, toIntegerGo[uint8]),
		FloatToInt32:    cast(r.lanes, r.floatToInt32, toIntegerGo[int32]),
		HalfToFloat:     cast(r.lanes, r.halfToFloat, halfToFloatGo),
		FloatToHalf:     cast(r.lanes, r.floatToHalf, floatToHalfGo),
		BFloat16ToFloat: cast(r.lanes, r.bfloat16ToFloat, bfloat16ToFloatGo),
		FloatToBFloat16: cast(r.lanes, r.floatToBFloat16, floatToBFloat16Go),
	}
}
