package mathops

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	sums := sizeArithmetic((*opmeta.Symbols).Sum)
	products := sizeArithmetic(func(s *opmeta.Symbols, x, y opmeta.Dim) opmeta.Dim { return s.Product(x, y) })
	opmeta.Register(binarySignature(opmeta.Op("Add"), inexactTypes, signedTypes, "uint8, string").Traits(infallible).Shape(sums))
	opmeta.Register(binarySignature(opmeta.Op("AddV2"), numberTypes).Commutative().Traits(infallible).Shape(sums))
	opmeta.Register(binarySignature(opmeta.Op("Sub"), numberTypes).Traits(infallible).Shape(sizeArithmetic((*opmeta.Symbols).Difference)))
	opmeta.Register(binarySignature(opmeta.Op("Mul"), numberTypes).Commutative().Traits(infallible).Shape(products))
	declareCommutative("SquaredDifference", inexactTypes, "int32, int64")
	declare("Maximum Minimum", func(op *opmeta.Builder) *opmeta.Builder { return binarySignature(op, realTypes).Traits(infallible) })
	declareBinary("MulNoNan", inexactTypes)
	declareUnary("Square", numberTypes)
	declareUnary("Neg Sign Round", inexactTypes, signedTypes)
	declareUnary("Abs", floatTypes, signedTypes)
	declareUnary("Floor Ceil Rint", floatTypes)

	registerFloatArithmetic[float32]()
	registerFloatArithmetic[float64]()
	registerSignedArithmetic[int8]()
	registerSignedArithmetic[int16]()
	registerSignedArithmetic[int32]()
	registerSignedArithmetic[int64]()
	registerRealArithmetic[uint8]()
	registerRealArithmetic[uint16]()
	registerRealArithmetic[uint32]()
	registerRealArithmetic[uint64]()
	registerComplexArithmetic[complex64]()
	registerComplexArithmetic[complex128]()
	registerBinary("Add", loopCost, add[uint8])
	register[string]("Add", fallback.FactoryOf(concatenate))
	registerBinary("SquaredDifference", loopCost, squaredDifference[int32])
	registerBinary("SquaredDifference", loopCost, squaredDifference[int64])
}

var concatenation = broadcast.Binary[string, string]{Vectors: add[string], Cost: functionCost}

// concatenate is Add for strings. Broadcasting repeats each operand's text, so it checks the size first.
func concatenate(ctx *fallback.OpKernelContext) error {
	plan, err := broadcast.NewPlan(ctx, ctx.Input(0).Shape(), ctx.Input(1).Shape())
	if err != nil {
		return err
	}
	size := 0
	for _, operand := range ctx.Inputs() {
		repeats := plan.Shape().Len() / max(operand.Len(), 1)
		size = kernelkit.AddSizes(size, kernelkit.MultiplySizes(textkit.Size(tensor.Flat[string](operand)), repeats))
	}
	if err := textkit.CheckSize(ctx, size); err != nil {
		return err
	}
	return concatenation.Compute(ctx)
}

// sizeArithmetic returns the shape function of an operator that also follows the elements of short integer
// vectors, since models compute their shapes with it.
func sizeArithmetic(operator func(s *opmeta.Symbols, x, y opmeta.Dim) opmeta.Dim) opmeta.ShapeFunc {
	return func(c *opmeta.ShapeContext) opmeta.Fact {
		result := c.BroadcastInputs()
		x := c.Input(0).Values
		y := c.Input(1).Values
		if len(x) == 0 || len(y) == 0 || len(x) != len(y) && min(len(x), len(y)) != 1 {
			return result
		}
		result.Values = make([]opmeta.Dim, max(len(x), len(y)))
		for i := range result.Values {
			result.Values[i] = operator(c.Symbols, x[i%len(x)], y[i%len(y)])
		}
		return result
	}
}

func registerArithmetic[T tensor.Number]() {
	registerBinary("AddV2", loopCost, add[T])
	registerBinary("Sub", loopCost, subtract[T])
	registerBinary("Mul", loopCost, multiply[T])
	registerUnary("Square", loopCost, square[T])
}

func registerRealArithmetic[T tensor.Real]() {
	registerArithmetic[T]()
	registerBinary("Maximum", loopCost, maximum[T])
	registerBinary("Minimum", loopCost, minimum[T])
}

func registerSignedArithmetic[T tensor.Signed]() {
	registerRealArithmetic[T]()
	registerBinary("Add", loopCost, add[T])
	registerUnary("Neg", loopCost, negate[T])
	registerUnary("Abs", loopCost, absolute[T])
	registerUnary("Sign", loopCost, sign[T])
	registerUnary("Round", vectorCost, func(dst, x []T) { copy(dst, x) })
}

func registerFloatArithmetic[T tensor.Float]() {
	registerRealArithmetic[T]()
	registerBinary("Add", loopCost, add[T])
	registerBinary("SquaredDifference", loopCost, squaredDifference[T])
	registerBinary("MulNoNan", loopCost, multiplyNoNaN[T])
	registerUnary("Neg", loopCost, negate[T])
	registerUnary("Abs", loopCost, absolute[T])
	registerUnary("Sign", loopCost, sign[T])
	registerUnary("Floor", loopCost, floor[T])
	registerUnary("Ceil", loopCost, ceil[T])
	registerUnary("Round", loopCost, roundToEven[T])
	registerUnary("Rint", loopCost, roundToEven[T])
}

func registerComplexArithmetic[T tensor.Complex]() {
	registerArithmetic[T]()
	registerBinary("Add", loopCost, add[T])
	registerBinary("SquaredDifference", divisionCost, squaredDistance[T])
	registerBinary("MulNoNan", divisionCost, multiplyNoNaN[T])
	registerUnary("Neg", loopCost, negate[T])
	registerUnary("Sign", functionCost, eachComplex[T](complexSign))
}

func add[T tensor.Number | string](dst, x, y []T) {
	for i := range dst {
		dst[i] = x[i] + y[i]
	}
}

func subtract[T tensor.Number](dst, x, y []T) {
	for i := range dst {
		dst[i] = x[i] - y[i]
	}
}

func multiply[T tensor.Number](dst, x, y []T) {
	for i := range dst {
		dst[i] = x[i] * y[i]
	}
}

func multiplyNoNaN[T inexact](dst, x, y []T) {
	for i := range dst {
		if y[i] == 0 {
			dst[i] = 0
		} else {
			dst[i] = x[i] * y[i]
		}
	}
}

func maximum[T tensor.Real](dst, x, y []T) {
	for i := range dst {
		dst[i] = max(x[i], y[i])
	}
}

func minimum[T tensor.Real](dst, x, y []T) {
	for i := range dst {
		dst[i] = min(x[i], y[i])
	}
}

func squaredDifference[T tensor.Real](dst, x, y []T) {
	for i := range dst {
		difference := x[i] - y[i]
		dst[i] = difference * difference
	}
}

func squaredDistance[T tensor.Complex](dst, x, y []T) {
	subtract(dst, x, y)
	squaredMagnitude(dst, dst)
}

func square[T tensor.Number](dst, x []T) {
	for i, v := range x {
		dst[i] = v * v
	}
}

func negate[T tensor.Number](dst, x []T) {
	for i, v := range x {
		dst[i] = -v
	}
}

func absolute[T tensor.Signed | tensor.Float](dst, x []T) {
	for i, v := range x {
		dst[i] = max(v, -v)
	}
}

func sign[T tensor.Signed | tensor.Float](dst, x []T) {
	for i, v := range x {
		if v > 0 {
			v = 1
		} else if v < 0 {
			v = -1
		}
		dst[i] = v
	}
}

func floor[T tensor.Float](dst, x []T) {
	for i, v := range x {
		dst[i] = T(math.Floor(float64(v)))
	}
}

func ceil[T tensor.Float](dst, x []T) {
	for i, v := range x {
		dst[i] = T(math.Ceil(float64(v)))
	}
}

func roundToEven[T tensor.Float](dst, x []T) {
	for i, v := range x {
		dst[i] = T(math.RoundToEven(float64(v)))
	}
}
