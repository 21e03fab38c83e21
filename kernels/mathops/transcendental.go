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
	{"Asin", math.Asin, cmplx.Asin},
	{"Acos", math.Acos, cmplx.Acos},
	{"Atan", math.Atan, cmplx.Atan},
	{"Sinh", math.Sinh, cmplx.Sinh},
	{"Cosh", math.Cosh, cmplx.Cosh},
	{"Tanh", math.Tanh, complexTanh},
	{"Asinh", math.Asinh, cmplx.Asinh},
	{"Acosh", math.Acosh, cmplx.Acosh},
	{"Atanh", math.Atanh, cmplx.Atanh},
}

func init() {
	for _, f := range analyticFunctions {
		declareUnary(f.op, inexactTypes)
	}
	declareBinary("Pow", inexactTypes, signedTypes)
	declareBinary("Xlogy Xlog1py", inexactTypes)
	opmeta.Register(opmeta.Op("Atan2").Input("y: T", "x: T").Output("z: T").Attr(typeAttr(floatTypes)))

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

func complexExpm1(z complex128) complex128 {
	grown, halfSine := math.Expm1(real(z)), math.Sin(imag(z)/2)
	return complex(grown-2*halfSine*halfSine*(grown+1), (grown+1)*math.Sin(imag(z)))
}

func complexLog1p(z complex128) complex128 {
	x, y := real(z), imag(z)
	if cmplx.Abs(z) > 0.5 {
		return cmplx.Log(1 + z)
	}
	return complex(math.Log1p(x*(2+x)+y*y)/2, math.Atan2(y, 1+x))
}

// complexTanh stays finite where the hyperbolic cosine inside cmplx.Tanh overflows.
func complexTanh(z complex128) complex128 {
	const saturated = 350
	if math.Abs(real(z)) > saturated {
		return complex(math.Copysign(1, real(z)), 0)
	}
	return cmplx.Tanh(z)
}

// complexPower avoids the panic of cmplx.Pow on zero to a power that is partly infinite and partly NaN.
func complexPower(x, y complex128) complex128 {
	if math.IsNaN(real(y)) {
		return cmplx.NaN()
	}
	return cmplx.Pow(x, y)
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
