package simd

// Table is one instruction set's implementation of every routine.
type Table struct {
	// Name is "avx512", "avx2", "neon" or "scalar".
	Name string

	// Correctly rounded.
	Neg, Abs, Square, Floor, Sqrt, Reciprocal Unary
	// Relative error at most 4ε.
	Rsqrt, Exp, Log, Tanh, Sigmoid, Erf Unary
	// Relative error at most 8ε.
	Erfc Unary
	// Activations, as described at their [Activation]. The error is at most 8ε·max(1, |result|).
	Swish, HardSwish, HardSigmoid, Gelu, GeluTanh, Elu Unary

	// The error is at most 2ε, for |x| up to [MaxAngle]. Past that the result is unspecified.
	Sin, Cos Unary

	Less, LessEqual, Equal, NotEqual Comparison
	// Choose sets dst[i] to then[i] if condition[i] holds, and to otherwise[i] if not. It only moves bits.
	Choose func(dst []uint32, condition []bool, then, otherwise []uint32)

	// Clamp limits src to [lo, hi], passing NaN on. Relu is Clamp from 0 to +Inf.
	Clamp func(dst, src []float32, lo, hi float32)
	// LeakyRelu multiplies the elements that are not positive by alpha.
	LeakyRelu func(dst, src []float32, alpha float32)
	// Activate applies an activation in place to a block whose rows start stride elements apart.
	// Only [LeakyRelu] reads alpha.
	Activate func(kind Activation, alpha float32, x []float32, rows, cols, stride int)

	// Max and Min give NaN if either operand is NaN.
	Add, Sub, Mul, Div, Max, Min, SquaredDifference Binary

	// ScaleShift computes dst[r,c] = src[r,c]*scale[c] + shift[c] over rows of len(scale).
	ScaleShift func(dst, src, scale, shift []float32)
	// Affine computes dst[i] = src[i]*scale + shift.
	Affine func(dst, src []float32, scale, shift float32)
	// Axpy computes dst[i] += alpha*x[i].
	Axpy func(dst, x []float32, alpha float32)
	// AddRows applies Axpy with each of weights in turn, to the cols elements at dst[to[i]] and src[from[i]].
	AddRows func(dst, src, weights []float32, to, from []int, cols int)
	// Lerp computes dst[i] = a[i] + (b[i]-a[i])*t.
	Lerp func(dst, a, b []float32, t float32)
	// Dot returns the sum of a[i]*b[i].
	Dot func(a, b []float32) float32
	// DotRows sets dst[r] to the dot product of vector and the row that starts at matrix[r*stride].
	DotRows func(dst, matrix, vector []float32, stride int)

	// Of nothing, the sum is 0, the maximum -Inf and the minimum +Inf. All three pass NaN on.
	ReduceSum, ReduceMax, ReduceMin Reduction

	// Softmax computes softmax(scale*row) for each row; scale must be positive. Rows start stride
	// elements apart in both dst and src.
	Softmax func(dst, src []float32, rows, cols, stride int, scale float32)
	// LayerNorm computes (x-mean)/sqrt(variance+epsilon)*gamma + beta over rows of len(gamma),
	// where x is src + residual, or src alone if residual is empty.
	LayerNorm func(dst, src, residual, gamma, beta []float32, epsilon float32)

	// LSTMCell takes one step for one batch entry. gates holds the pre-activations i, f, g and o
	// (Keras's order), len(h) of each: c = σ(f)*cPrev + σ(i)*tanh(g) and h = σ(o)*tanh(c).
	LSTMCell func(h, c, cPrev, gates []float32)
	// GRUCell takes one step for one batch entry, resetting after the product as Keras does.
	// x and recurrent each hold the projections z, r and n, len(h) of each, biases included:
	// z = σ(xz+rz), r = σ(xr+rr), n = tanh(xn + r*rn) and h = z*hPrev + (1-z)*n.
	GRUCell func(h, hPrev, x, recurrent []float32)

	// MaxTaps pools len(dst)/channels pixels: dst[p*channels+c] is the maximum of floor and, over the taps t,
	// of src[p*step+t+c]. There must be at least one tap. It passes over NaN, which floor must not be.
	MaxTaps func(dst, src []float32, taps []int, channels, step int, floor float32)
	// SumTaps is like MaxTaps, but stores the sum times scale, and passes NaN on.
	SumTaps func(dst, src []float32, taps []int, channels, step int, scale float32)

	// Transpose sets dst[c*dstStride+r] = src[r*srcStride+c] for a source of rows by cols. It only
	// moves bits, so it serves every 32-bit type. dst and src must not overlap.
	Transpose func(dst, src []float32, rows, cols, dstStride, srcStride int)

	Uint8ToFloat func(dst []float32, src []uint8)
	Int32ToFloat func(dst []float32, src []int32)
	// FloatToInt32 rounds toward zero; NaN and values out of range give math.MinInt32.
	FloatToInt32 func(dst []int32, src []float32)
	// FloatToUint8 keeps the low byte of FloatToInt32's result.
	FloatToUint8 func(dst []uint8, src []float32)
	// The 16-bit floats are passed as their bits. Narrowing rounds to even.
	HalfToFloat, BFloat16ToFloat func(dst []float32, src []uint16)
	FloatToHalf, FloatToBFloat16 func(dst []uint16, src []float32)
}

// Unary computes dst[i] = f(src[i]).
type Unary func(dst, src []float32)

// Binary is one operator in each of its broadcasting forms.
type Binary struct {
	// Vectors computes dst[i] = a[i] op b[i].
	Vectors func(dst, a, b []float32)
	// VectorScalar computes dst[i] = a[i] op b.
	VectorScalar func(dst, a []float32, b float32)
	// ScalarVector computes dst[i] = a op b[i].
	ScalarVector func(dst []float32, a float32, b []float32)
	// MatrixRow computes dst[r,c] = a[r,c] op row[c]. len(dst) is a multiple of len(row).
	MatrixRow func(dst, a, row []float32)
	// RowMatrix computes dst[r,c] = row[c] op b[r,c]. len(dst) is a multiple of len(row).
	RowMatrix func(dst, row, b []float32)
}

// Reduction is one associative operator folded over a slice or a matrix, in no fixed order.
type Reduction struct {
	// All folds x.
	All func(x []float32) float32
	// Rows sets dst[r] to the fold of row r of src, which is len(dst) by cols.
	Rows func(dst, src []float32, cols int)
	// Columns folds src[r*stride+c], for each r below rows, into what acc[c] already holds.
	Columns func(acc, src []float32, rows, stride int)
}

// Activation names a function that [Table.Activate] can apply.
type Activation uint8

// The activations.
const (
	Identity    Activation = iota
	Relu                   // max(x, 0)
	Relu6                  // min(max(x, 0), 6)
	LeakyRelu              // x if x > 0, else alpha*x
	Elu                    // x if x > 0, else exp(x)-1
	Sigmoid                // 1/(1+exp(-x))
	HardSigmoid            // relu6(x+3)/6
	Tanh                   // tanh(x)
	Swish                  // x*sigmoid(x)
	HardSwish              // x*relu6(x+3)/6
	Gelu                   // x*(1+erf(x/√2))/2
	GeluTanh               // x*(1+tanh(√(2/π)*(x+0.044715x³)))/2

	activationCount
)

// Comparison computes dst[i] = a[i] op b[i].
type Comparison func(dst []bool, a, b []float32)

// MaxAngle is the largest argument of [Table.Sin] and [Table.Cos].
const MaxAngle = 1 << 14
