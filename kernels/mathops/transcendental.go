package mathops

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// analyticFunctions have both a real and a complex form.
var analyticFunctions = []struct {
	op        string
	ofReal    func(float64) float64
	ofComplex func(complex128) complex128
}{
	{"Sqrt", math.Sqrt, cmplx.Sqrt},
	{"Rsqrt", func(x float64) float64 { return 1 / math.Sqrt(x) }, func(z complex128) complex128 { return 1 / cmplx.Sqrt(z) }},
	{"Exp", math.Exp, cmplx.Exp},
	{"Expm1", math.Expm1, complexExpm1},
	{"Log", math.Log, cmplx.Log},
	{"Log1p", math.Log1p, complexLog1p},
	{"Sigmoid", sigmoid, func(z complex128) complex128 { return 1 / (1 + cmplx.Exp(-z)) }},
	{"Sin", math.Sin, cmplx.Sin},
	{"Cos", math.Cos, cmplx.Cos},
	{"Tan", math.Tan, cmplx.Tan},
	{"Asin", math.Asin, complexAsin},
	{"Acos", math.Acos, complexAcos},
	{"Atan", math.Atan, complexAtan},
	{"Sinh", math.Sinh, cmplx.Sinh},
	{"Cosh", math.Cosh, cmplx.Cosh},
	{"Tanh", math.Tanh, complexTanh},
	{"Asinh", math.Asinh, complexAsinh},
	{"Acosh", math.Acosh, complexAcosh},
	{"Atanh", math.Atanh, complexAtanh},
}

func init() {
	for _, f := range analyticFunctions {
		declareUnary(f.op, inexactTypes)
	}
	declareBinary("Pow", inexactTypes, signedTypes)
	declareBinary("Xlogy Xlog1py", inexactTypes)
	opmeta.Register(opmeta.Op("Atan2").Input("y: T", "x: T").Output("z: T").Attr(typeAttr(floatTypes)).Traits(infallible))

	registerRealFunctions[float32]()
	registerRealFunctions[float64]()
	registerComplexFunctions[complex64]()
	registerComplexFunctions[complex128]()
	registerChecked("Pow", checkExponents, integerPower[int8])
	registerChecked("Pow", checkExponents, integerPower[int16])
	registerChecked("Pow", checkExponents, integerPower[int32])
	registerChecked("Pow", checkExponents, integerPower[int64])
}

func registerRealFunctions[T tensor.Float]() {
	for _, f := range analyticFunctions {
		registerUnary(f.op, functionCost, eachReal[T](f.ofReal))
	}
	registerBinary("Pow", functionCost, eachRealPair[T](math.Pow))
	registerBinary("Atan2", functionCost, eachRealPair[T](math.Atan2))
	registerBinary("Xlogy", functionCost, eachRealPair[T](timesUnlessZero(math.Log)))
	registerBinary("Xlog1py", functionCost, eachRealPair[T](timesUnlessZero(math.Log1p)))
}

func registerComplexFunctions[T tensor.Complex]() {
	for _, f := range analyticFunctions {
		registerUnary(f.op, 3*functionCost, eachComplex[T](f.ofComplex))
	}
	registerBinary("Pow", seriesCost, eachComplexPair[T](complexPower))
	registerBinary("Xlogy", 3*functionCost, eachComplexPair[T](timesUnlessZero(cmplx.Log)))
	registerBinary("Xlog1py", 3*functionCost, eachComplexPair[T](timesUnlessZero(complexLog1p)))
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// timesUnlessZero returns x*f(y), which is 0 wherever x is.
func timesUnlessZero[T inexact](f func(T) T) func(x, y T) T {
	return func(x, y T) T {
		if x == 0 {
			return 0
		}
		return x * f(y)
	}
}

func checkExponents[T tensor.Integer](y []T) error {
	if len(y) > 0 && slices.Min(y) < 0 {
		return status.Errorf(status.InvalidArgument, "integers to negative integer powers are not allowed")
	}
	return nil
}

func integerPower[T tensor.Integer](dst, x, y []T) {
	for i := range dst {
		result := T(1)
		for base, exponent := x[i], y[i]; exponent > 0; base, exponent = base*base, exponent>>1 {
			if exponent&1 != 0 {
				result *= base
			}
		}
		dst[i] = result
	}
}
