package mathops

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	declareBinary("RealDiv", numberTypes)
	declare("Div FloorDiv TruncateDiv", func(op *opmeta.Builder) *opmeta.Builder {
		return binarySignature(op, numberTypes).Shape(sizeArithmetic(exactQuotient))
	})
	declareBinary("DivNoNan Xdivy", inexactTypes)
	declareBinary("FloorMod", realTypes)
	declareBinary("Mod TruncateMod", floatTypes, "int32, int64")
	declareUnary("Reciprocal Inv", inexactTypes, signedTypes)

	registerFloatDivision[float32]()
	registerFloatDivision[float64]()
	registerInexactDivision[complex64]()
	registerInexactDivision[complex128]()
	registerIntegerDivision[int8]()
	registerIntegerDivision[int16]()
	registerIntegerDivision[int32]()
	registerIntegerDivision[int64]()
	registerIntegerDivision[uint8]()
	registerIntegerDivision[uint16]()
	registerIntegerDivision[uint32]()
	registerIntegerDivision[uint64]()
	for _, op := range []string{"Mod", "TruncateMod"} {
		registerChecked(op, checkDivisors, remainder[int32])
		registerChecked(op, checkDivisors, remainder[int64])
	}
}

// exactQuotient divides only by a number, because a symbol may be 0, and the division must then fail.
func exactQuotient(s *opmeta.Symbols, x, y opmeta.Dim) opmeta.Dim {
	if _, isNumber := y.Value(); !isNumber {
		return opmeta.Unknown
	}
	return s.Quotient(x, y)
}

func registerInexactDivision[T inexact]() {
	registerBinary("Div", divisionCost, divide[T])
	registerBinary("RealDiv", divisionCost, divide[T])
	registerBinary("DivNoNan", divisionCost, divideNoNaN[T])
	registerBinary("Xdivy", divisionCost, divideUnlessZero[T])
	registerUnary("Reciprocal", divisionCost, reciprocal[T])
	registerUnary("Inv", divisionCost, reciprocal[T])
}

func registerFloatDivision[T tensor.Float]() {
	registerInexactDivision[T]()
	registerBinary("FloorDiv", divisionCost, floorDivideFloats[T])
	registerBinary("TruncateDiv", divisionCost, truncateDivideFloats[T])
	registerBinary("Mod", functionCost, eachRealPair[T](math.Mod))
	registerBinary("TruncateMod", functionCost, eachRealPair[T](math.Mod))
	registerBinary("FloorMod", functionCost, eachRealPair[T](floorMod))
}

func registerIntegerDivision[T tensor.Integer]() {
	registerChecked("Div", checkDivisors, divide[T])
	registerChecked("TruncateDiv", checkDivisors, divide[T])
	registerChecked("FloorDiv", checkDivisors, floorDivide[T])
	registerChecked("FloorMod", checkDivisors, floorRemainder[T])
}

// checked is the kernel of an integer operator that is undefined for some right operands.
type checked[T tensor.Integer] struct {
	check    func(y []T) error
	operator broadcast.Binary[T, T]
}

func registerChecked[T tensor.Integer](op string, check func(y []T) error, loop func(dst, x, y []T)) {
	register[T](op, shared(&checked[T]{check, broadcast.Binary[T, T]{Vectors: loop, Cost: divisionCost}}))
}

func (k *checked[T]) Compute(ctx *fallback.OpKernelContext) error {
	if ctx.Input(0).Len() > 0 {
		if err := k.check(tensor.Flat[T](ctx.Input(1))); err != nil {
			return err
		}
	}
	return k.operator.Compute(ctx)
}

func checkDivisors[T tensor.Integer](y []T) error {
	if slices.Contains(y, 0) {
		return status.Errorf(status.InvalidArgument, "integer division by zero")
	}
	return nil
}

func divide[T tensor.Number](dst, x, y []T) {
	for i := range dst {
		dst[i] = x[i] / y[i]
	}
}

func divideNoNaN[T inexact](dst, x, y []T) {
	for i := range dst {
		if y[i] == 0 {
			dst[i] = 0
		} else {
			dst[i] = x[i] / y[i]
		}
	}
}

func divideUnlessZero[T inexact](dst, x, y []T) {
	for i := range dst {
		if x[i] == 0 {
			dst[i] = 0
		} else {
			dst[i] = x[i] / y[i]
		}
	}
}

func reciprocal[T inexact](dst, x []T) {
	for i, v := range x {
		dst[i] = 1 / v
	}
}

func floorDivideFloats[T tensor.Float](dst, x, y []T) {
	for i := range dst {
		dst[i] = T(math.Floor(float64(x[i] / y[i])))
	}
}

func truncateDivideFloats[T tensor.Float](dst, x, y []T) {
	for i := range dst {
		dst[i] = T(math.Trunc(float64(x[i] / y[i])))
	}
}

func floorMod(x, y float64) float64 {
	rest := math.Mod(x, y)
	if rest != 0 && (rest < 0) != (y < 0) {
		rest += y
	}
	return rest
}

func floorDivide[T tensor.Integer](dst, x, y []T) {
	for i := range dst {
		quotient, rest := x[i]/y[i], x[i]%y[i]
		if rest != 0 && (rest < 0) != (y[i] < 0) {
			quotient--
		}
		dst[i] = quotient
	}
}

func remainder[T tensor.Integer](dst, x, y []T) {
	for i := range dst {
		dst[i] = x[i] % y[i]
	}
}

func floorRemainder[T tensor.Integer](dst, x, y []T) {
	for i := range dst {
		rest := x[i] % y[i]
		if rest != 0 && (rest < 0) != (y[i] < 0) {
			rest += y[i]
		}
		dst[i] = rest
	}
}
