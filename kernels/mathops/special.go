package mathops

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// gonum panics outside a function's domain, where TensorFlow answers NaN. The wrappers here see to that.

var specialFunctions = []struct {
	op string
	f  func(float64) float64
}{
	{"Erf", math.Erf},
	{"Erfc", math.Erfc},
	{"Erfinv", math.Erfinv},
	{"Ndtri", normalQuantile},
	{"Lgamma", logGamma},
	{"Digamma", digamma},
	{"BesselI0e", func(x float64) float64 { return scaledBesselI(0, x) }},
	{"BesselI1e", func(x float64) float64 { return scaledBesselI(1, x) }},
	{"BesselI0", func(x float64) float64 { return scaledBesselI(0, x) * math.Exp(math.Abs(x)) }},
	{"BesselI1", func(x float64) float64 { return scaledBesselI(1, x) * math.Exp(math.Abs(x)) }},
	{"BesselJ0", math.J0},
	{"BesselJ1", math.J1},
	{"BesselY0", math.Y0},
	{"BesselY1", math.Y1},
}

func init() {
	for _, f := range specialFunctions {
		declareUnary(f.op, floatTypes)
	}
	declare("Igamma Igammac", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("a: T", "x: T").Output("z: T").Attr(typeAttr(floatTypes)).
			Elementwise().CostPerElement(100 * kernelkit.LoopOperations)
	})
	opmeta.Register(opmeta.Op("Zeta").Input("x: T", "q: T").Output("z: T").Attr("T: {float, double}").
		Elementwise().CostPerElement(100 * kernelkit.LoopOperations))
	opmeta.Register(opmeta.Op("Polygamma").Input("a: T", "x: T").Output("z: T").Attr("T: {float, double}").
		Elementwise().CostPerElement(100 * kernelkit.LoopOperations))
	opmeta.Register(opmeta.Op("Betainc").Input("a: T", "b: T", "x: T").Output("z: T").Attr("T: {float, double}"))
	opmeta.Register(opmeta.Op("NextAfter").Input("x1: T", "x2: T").Output("output: T").Attr("T: {double, float} = DT_FLOAT").
		Traits(infallible))

	registerSpecial(math.Nextafter32)
	registerSpecial(math.Nextafter)
}

func registerSpecial[T tensor.Float](nextAfter func(x, y T) T) {
	for _, f := range specialFunctions {
		registerUnary(f.op, 2*functionCost, eachReal[T](f.f))
	}
	registerBinary("Igamma", seriesCost, eachRealPair[T](lowerGamma))
	registerBinary("Igammac", seriesCost, eachRealPair[T](upperGamma))

	// These have no 16-bit form.
	registerPair := func(op string, cost float64, loop func(dst, x, y []T)) {
		fallback.RegisterKernel(op, shared(&broadcast.Binary[T, T]{Vectors: loop, Cost: cost}), kernelkit.For[T]())
	}
	registerPair("Zeta", seriesCost, eachRealPair[T](zeta))
	registerPair("Polygamma", seriesCost, eachRealPair[T](polygamma))
	registerPair("NextAfter", divisionCost, func(dst, x, y []T) {
		for i := range dst {
			dst[i] = nextAfter(x[i], y[i])
		}
	})
	fallback.RegisterKernel("Betainc",
		shared(sameShapesOrScalars{&broadcast.Ternary[T, T]{Vectors: incompleteBetas[T], Cost: seriesCost}}), kernelkit.For[T]())
}

func normalQuantile(p float64) float64 {
	if p >= 0 && p <= 1 {
		return mathext.NormalQuantile(p)
	}
	return math.NaN()
}

func logGamma(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Inf(1)
	}
	y, _ := math.Lgamma(x)
	return y
}

// digamma steps up to where gonum's asymptotic series is good to the last digits.
func digamma(x float64) float64 {
	const asymptotic = 30
	if x <= 0 {
		fraction := x - math.Floor(x)
		if fraction == 0 {
			return math.NaN()
		}
		return digamma(1-x) - math.Pi/math.Tan(math.Pi*fraction)
	}
	sum := 0.0
	for ; x < asymptotic; x++ {
		sum -= 1 / x
	}
	return sum + mathext.Digamma(x)
}

// scaledBesselI returns exp(-|x|) times the modified Bessel function of order 0 or 1, from its power series
// or, for a large x, its asymptotic one.
func scaledBesselI(order, x float64) float64 {
	const asymptotic, negligible = 20, 1e-17
	magnitude, sum := math.Abs(x), 1.0
	if magnitude < asymptotic {
		for k, term := 1.0, 1.0; term > negligible*sum; k++ {
			term *= x * x / (4 * k * (k + order))
			sum += term
		}
		return sum * math.Pow(x/2, order) * math.Exp(-magnitude)
	}
	for k, term := 1.0, 1.0; math.Abs(term) > negligible && k < 2*asymptotic; k++ {
		term *= ((2*k-1)*(2*k-1) - 4*order*order) / (8 * k * magnitude)
		sum += term
	}
	if order == 1 && x < 0 {
		sum = -sum
	}
	return sum / math.Sqrt(2*math.Pi*magnitude)
}

func lowerGamma(a, x float64) float64 {
	switch {
	case x == 0:
		return 0
	case !isPositiveFinite(a) || x < 0 || math.IsNaN(x):
		return math.NaN()
	case math.IsInf(x, 1):
		return 1
	}
	return mathext.GammaIncReg(a, x)
}

func upperGamma(a, x float64) float64 {
	switch {
	case !isPositiveFinite(a) || x < 0 || math.IsNaN(x):
		return math.NaN()
	case math.IsInf(x, 1):
		return 0
	}
	return mathext.GammaIncRegComp(a, x)
}

func isPositiveFinite(x float64) bool { return x > 0 && x <= math.MaxFloat64 }

func zeta(x, q float64) float64 {
	switch {
	case x == 1:
		return math.Inf(1)
	case x < 1 || math.IsNaN(x) || math.IsNaN(q):
		return math.NaN()
	case q > 0:
		return mathext.Zeta(x, q)
	}
	fraction, isEven := q-math.Floor(q), math.Mod(x, 2) == 0
	switch {
	case fraction == 0 && isEven:
		return math.Inf(1)
	case !isPositiveFinite(fraction) || fraction == 1 || x != math.Floor(x):
		return math.NaN()
	}
	// The terms below zero are a difference of two sums, and there may be too many to add up.
	below := mathext.Zeta(x, 1-fraction) - mathext.Zeta(x, 1-q)
	if !isEven {
		below = -below
	}
	return below + mathext.Zeta(x, fraction)
}

func polygamma(n, x float64) float64 {
	switch {
	case n < 0 || n != math.Floor(n):
		return math.NaN()
	case n == 0:
		return digamma(x)
	}
	return math.Pow(-1, n+1) * math.Gamma(n+1) * zeta(n+1, x)
}

func incompleteBetas[T tensor.Float](dst, a, b, x []T) {
	for i := range dst {
		dst[i] = T(incompleteBeta(float64(a[i]), float64(b[i]), float64(x[i])))
	}
}

func incompleteBeta(a, b, x float64) float64 {
	switch {
	case a <= 0 || b <= 0:
		return math.NaN()
	case x == 0 || x == 1:
		return x
	case isPositiveFinite(a) && isPositiveFinite(b) && x > 0 && x < 1:
		return mathext.RegIncBeta(a, b, x)
	default:
		return math.NaN()
	}
}
