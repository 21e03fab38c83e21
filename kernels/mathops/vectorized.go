package mathops

import (
	"math"
	"runtime"

	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
)

// vectorizedUnary returns an op's float32 kernel on the table's instructions, or one without a loop.
func vectorizedUnary(t *simd.Table, op string) unary[float32, float32] {
	kernel := unary[float32, float32]{cost: vectorCost}
	switch op {
	case "Neg":
		kernel.loop = t.Neg
	case "Abs":
		kernel.loop = t.Abs
	case "Square":
		kernel.loop = t.Square
	case "Floor":
		kernel.loop = t.Floor
	case "Ceil":
		kernel.loop = func(dst, x []float32) {
			t.Neg(dst, x)
			t.Floor(dst, dst)
			t.Neg(dst, dst)
		}
	case "Relu":
		kernel.loop = func(dst, x []float32) { t.Clamp(dst, x, 0, float32(math.Inf(1))) }
	case "Relu6":
		kernel.loop = func(dst, x []float32) { t.Clamp(dst, x, 0, 6) }
	default:
		kernel.loop = vectorizedFunction(t, op)
		kernel.cost = vectorFunctionCost
	}
	kernel.cost = costOn(t, kernel.cost)
	return kernel
}

func vectorizedFunction(t *simd.Table, op string) simd.Unary {
	switch op {
	case "Sqrt":
		return t.Sqrt
	case "Rsqrt":
		return t.Rsqrt
	case "Reciprocal", "Inv":
		return t.Reciprocal
	case "Exp":
		return t.Exp
	case "Log":
		return t.Log
	case "Tanh":
		return t.Tanh
	case "Sigmoid":
		return t.Sigmoid
	case "Erf":
		return t.Erf
	case "Erfc":
		return t.Erfc
	case "Elu":
		return t.Elu
	case "Selu":
		return func(dst, x []float32) {
			t.Elu(dst, x)
			t.LeakyRelu(dst, dst, seluAlpha)
			t.Mul.VectorScalar(dst, dst, seluScale)
		}
	case "Sin":
		return inBlocks(t, trigonometricBlock(t.Sin, math.Sin))
	case "Cos":
		return inBlocks(t, trigonometricBlock(t.Cos, math.Cos))
	case "Log1p":
		return inBlocks(t, log1pBlock)
	case "Softplus":
		return inBlocks(t, softplusBlock)
	case "Softsign":
		return inBlocks(t, softsignBlock)
	}
	return nil
}

// costOn scales the cost of a vectorised loop for a table that has no vectors.
func costOn(t *simd.Table, cost float64) float64 {
	switch {
	case t.Name != simd.Scalar:
		return cost
	case cost <= vectorCost:
		return loopCost
	default:
		return functionCost
	}
}

// vectorizedBinary is [vectorizedUnary] for two operands.
func vectorizedBinary(t *simd.Table, op string) broadcast.Binary[float32, float32] {
	var forms simd.Binary
	switch op {
	case "Add", "AddV2":
		forms = t.Add
	case "Sub":
		forms = t.Sub
	case "Mul":
		forms = t.Mul
	case "Div", "RealDiv":
		forms = t.Div
	case "Maximum":
		forms = t.Max
	case "Minimum":
		forms = t.Min
	case "SquaredDifference":
		forms = t.SquaredDifference
	case "Pow":
		return broadcast.Binary[float32, float32]{
			Vectors:      eachRealPair[float32](singlePower),
			VectorScalar: func(dst, x []float32, exponent float32) { powerOfScalar(t, dst, x, exponent) },
			Cost:         divisionCost,
		}
	}
	return broadcast.Binary[float32, float32]{
		Vectors: forms.Vectors, VectorScalar: forms.VectorScalar, ScalarVector: forms.ScalarVector,
		MatrixRow: forms.MatrixRow, RowMatrix: forms.RowMatrix, Cost: costOn(t, vectorCost),
	}
}

// singlePower is math.Pow with no more accuracy than a float32 result needs, which is much quicker.
func singlePower(x, y float64) float64 {
	if x > 0 && x != 1 && y != 0 {
		return math.Exp(y * math.Log(x))
	}
	return math.Pow(x, y)
}

func powerOfScalar(t *simd.Table, dst, x []float32, exponent float32) {
	switch exponent {
	case 1:
		copy(dst, x)
	case 2:
		t.Square(dst, x)
	case 3:
		runInBlocks(t, dst, x, cubeBlock)
	case -1:
		t.Reciprocal(dst, x)
	default:
		for i, v := range x[:len(dst)] {
			dst[i] = float32(singlePower(float64(v), float64(exponent)))
		}
	}
}

// A blockFunc computes at most one block of a function that takes several vector passes. first and second
// are scratch, as long as x.
type blockFunc func(t *simd.Table, dst, x, first, second []float32)

// spareBlocks stands in for local arrays, which would escape through the table's function values. Unlike
// a sync.Pool, it never drops what warm calls need.
var spareBlocks = make(chan *[2][broadcast.BlockLen]float32, 2*runtime.NumCPU())

func inBlocks(t *simd.Table, f blockFunc) simd.Unary {
	return func(dst, x []float32) { runInBlocks(t, dst, x, f) }
}

func runInBlocks(t *simd.Table, dst, x []float32, f blockFunc) {
	var spare *[2][broadcast.BlockLen]float32
	select {
	case spare = <-spareBlocks:
	default:
		spare = new([2][broadcast.BlockLen]float32)
	}
	for len(dst) > 0 {
		n := min(len(dst), broadcast.BlockLen)
		f(t, dst[:n], x[:n], spare[0][:n], spare[1][:n])
		dst, x = dst[n:], x[n:]
	}
	select {
	case spareBlocks <- spare:
	default:
	}
}

// trigonometricBlock leaves the rare large angles to the exact function.
func trigonometricBlock(vector simd.Unary, exact func(float64) float64) blockFunc {
	return func(t *simd.Table, dst, x, result, size []float32) {
		t.Abs(size, x)
		if t.ReduceMax.All(size) <= simd.MaxAngle {
			vector(dst, x)
			return
		}
		vector(result, x)
		for i, angle := range x {
			if !(size[i] <= simd.MaxAngle) {
				result[i] = float32(exact(float64(angle)))
			}
		}
		copy(dst, result)
	}
}

// log1pBlock adds back what rounding took from 1+x. The clamps keep that finite at -1 and at infinity.
func log1pBlock(t *simd.Table, dst, x, lost, sum []float32) {
	t.Clamp(lost, x, -1, math.MaxFloat32)
	t.Add.VectorScalar(sum, lost, 1)
	t.Sub.VectorScalar(sum, sum, 1)
	t.Sub.Vectors(lost, lost, sum)
	t.Add.VectorScalar(sum, x, 1)
	t.Log(dst, sum)
	t.Clamp(sum, sum, 0x1p-30, math.MaxFloat32)
	t.Div.Vectors(lost, lost, sum)
	t.Add.Vectors(dst, dst, lost)
}

// vectorizedComparison returns nil for an op that is not one.
func vectorizedComparison(t *simd.Table, op string) simd.Comparison {
	return map[string]simd.Comparison{
		"Less": t.Less, "LessEqual": t.LessEqual, "Equal": t.Equal, "NotEqual": t.NotEqual,
		"Greater":      func(dst []bool, x, y []float32) { t.Less(dst, y, x) },
		"GreaterEqual": func(dst []bool, x, y []float32) { t.LessEqual(dst, y, x) },
	}[op]
}

func cubeBlock(t *simd.Table, dst, x, square, _ []float32) {
	t.Square(square, x)
	t.Mul.Vectors(dst, square, x)
}

func softsignBlock(t *simd.Table, dst, x, divisor, _ []float32) {
	t.Abs(divisor, x)
	t.Add.VectorScalar(divisor, divisor, 1)
	t.Div.Vectors(dst, x, divisor)
}

// softplusBlock computes max(x, 0) + log(1+e), where e is exp(-|x|). It adds back what rounding took from
// 1+e, which is all of a small result.
func softplusBlock(t *simd.Table, dst, x, e, sum []float32) {
	t.Abs(e, x)
	t.Neg(e, e)
	t.Exp(e, e)
	t.Clamp(dst, x, 0, float32(math.Inf(1)))
	t.Add.VectorScalar(sum, e, 1)
	t.Sub.VectorScalar(sum, sum, 1)
	t.Sub.Vectors(e, e, sum)
	t.Add.VectorScalar(sum, sum, 1)
	t.Div.Vectors(e, e, sum)
	t.Log(sum, sum)
	t.Add.Vectors(sum, sum, e)
	t.Add.Vectors(dst, dst, sum)
}
