package machine

import (
	"math"
	"slices"
)

// The functions of this file and of activation.go work in place, and pass NaN on. Unless a comment
// says otherwise, each needs four spare registers for every register of x, and one more.
//
// Coefficients are minimax fits, listed from the constant term up and rounded to float32 one at a
// time. Each comment gives the function, the interval and the error of the fit, where ε is 2⁻²³.
var (
	// 2^f on [0, 1], 0.7ε.
	exp2Fraction = []float64{1, 0.6931513, 0.2401646, 0.055799514, 0.009017481, 0.0018669525}
	// 2^f on [-1/2, 1/2], 0.8ε.
	exp2Centred = []float64{1, 0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269407}
	// (2^f-1)/f on [-1/2, 1/2], 0.2ε.
	exp2Slope = []float64{0.6931472, 0.24022649, 0.055503674, 0.009618309, 0.0013387384, 0.00015382934}
	// e^r on [-0.35, 0.35], 0.1ε.
	expCentred = []float64{1, 1, 0.49999994, 0.16666517, 0.04166828, 0.008369248, 0.0013820789}
	// (log(1+f)-f)/f² on [√½-1, √2-1], 0.3ε of the logarithm.
	logCurvature = []float64{-0.4999999, 0.33333948, -0.25001785, 0.19962156, -0.16570026, 0.14916778, -0.14309925, 0.08740574}
	// log₂(erfc(a))/a on [0, 4], 0.4ε of erf. It keeps falling beyond.
	erfExponent = []float64{-1.627907, -0.9184445, -0.14832398, 0.027862525, -0.0002844472, -0.0018106125, 0.00054981577, -5.8533045e-05}
	// erfc(a)·exp(a²)/t in t = 1/(1+a/2), for a in [0, 10.1], 0.4ε.
	erfcScaled = []float64{0.28208622, 0.2823787, 0.24307917, 0.20278381, -0.026854035, 0.27839774, -0.48748815, 0.28471386, -0.059097365}
)

const (
	mantissaBits = 23
	exponentBias = 127

	// Adding rounder to a small number leaves the nearest integer, plus the bias, in the low bits.
	rounder = 3<<(mantissaBits-1) + exponentBias

	// ln2High has few enough bits that its product with an exponent is exact.
	ln2High = 0.693359375
	ln2Low  = math.Ln2 - ln2High
)

// polynomial allocates and returns the value at x, by Horner's rule.
func (m *Machine) polynomial(x Vec, coefficients []float64) Vec {
	last := len(coefficients) - 1
	sum := m.Load(len(x), Const(coefficients[last]))
	for _, c := range slices.Backward(coefficients[:last]) {
		if m.ISA != NEON {
			m.MulAdd(sum, sum, x, Const(c))
			continue
		}
		// NEON only accumulates, so each coefficient is loaded to become the next sum.
		next := m.Load(len(x), Const(c))
		m.MulAdd(next, sum, x, next)
		m.Free(sum)
		sum = next
	}
	return sum
}

// splitPower turns x, which lies in [-127, 128], into its distance from the nearest integer n, and
// allocates and returns 2^n. The two ends give 0 and +Inf.
func (m *Machine) splitPower(x Vec) Vec {
	power, whole := m.Vec(len(x)), m.Vec(len(x))
	m.Add(power, x, Const(rounder))
	m.Sub(whole, power, Const(rounder))
	m.Sub(x, x, whole)
	m.ShiftBitsLeft(power, power, mantissaBits)
	m.Free(whole)
	return power
}

// Exp2 computes 2^x within 2ε. It is the fastest exponential, but may overflow from 127.5 on.
func (m *Machine) Exp2(x Vec) { m.exp2(x, true) }

// Exp2NonPositive is Exp2 for an x that is at most 0.
func (m *Machine) Exp2NonPositive(x Vec) { m.exp2(x, false) }

func (m *Machine) exp2(x Vec, mayOverflow bool) {
	defer m.scope()()
	if m.ISA == AVX512 {
		fraction := m.Vec(len(x))
		m.unary(opFraction, fraction, x)
		m.binary(opScale, x, m.polynomial(fraction, exp2Fraction), x)
		return
	}
	m.AtLeast(x, x, Const(-exponentBias))
	if mayOverflow {
		m.AtMost(x, x, Const(exponentBias+1))
	}
	power := m.splitPower(x)
	m.Mul(x, m.polynomial(x, exp2Centred), power)
}

// exp2Minus1 computes 2^x-1, keeping its relative accuracy near 0. It treats x beyond ±30 as ±30.
func (m *Machine) exp2Minus1(x Vec) {
	defer m.scope()()
	const limit = 30
	m.Clamp(x, Const(-limit), Const(limit))
	power := m.splitPower(x)
	rest := m.polynomial(x, exp2Slope)
	m.Mul(rest, rest, x)
	m.Sub(x, power, Const(1))
	m.MulAdd(x, rest, power, x)
}

// Exp computes e^x within 2ε over the whole range.
func (m *Machine) Exp(x Vec) {
	defer m.scope()()
	m.Clamp(x, Const(-104), Const(89))
	n := m.Load(len(x), Const(rounder))
	m.MulAdd(n, x, Const(math.Log2E), n)
	m.Sub(n, n, Const(rounder))
	m.NegMulAdd(x, n, Const(ln2High), x)
	m.NegMulAdd(x, n, Const(ln2Low), x)
	mantissa := m.polynomial(x, expCentred)
	if m.ISA == AVX512 {
		m.binary(opScale, x, mantissa, n)
		return
	}
	// 2^n itself may not be a float32, but its two halves are.
	m.ToInt(n, n)
	m.shift(opShiftRightSigned, x, n, 1)
	m.binary(opSubBits, n, n, x)
	for _, half := range []Vec{x, n} {
		m.AddBits(half, half, Bits(exponentBias))
		m.ShiftBitsLeft(half, half, mantissaBits)
	}
	m.Mul(x, x, mantissa)
	m.Mul(x, x, n)
}

// Log computes the natural logarithm, taking a denormal for zero.
func (m *Machine) Log(x Vec) {
	defer m.scope()()
	// x is 2^exponent·(1+f), with 1+f in [√½, √2).
	exponent, f := m.Vec(len(x)), m.Vec(len(x))
	m.binary(opSubBits, exponent, x, Const(math.Sqrt2/2))
	m.shift(opShiftRightSigned, exponent, exponent, mantissaBits)
	m.ShiftBitsLeft(f, exponent, mantissaBits)
	m.binary(opSubBits, f, x, f)
	m.Sub(f, f, Const(1))
	m.ToFloat(exponent, exponent)
	curve := m.polynomial(f, logCurvature)
	m.Mul(curve, curve, f)
	m.MulAdd(f, curve, f, f)
	m.MulAdd(f, exponent, Const(math.Ln2), f)
	m.Free(curve, exponent)

	const smallestNormal = Bits(1 << mantissaBits)
	m.Select(f, x, Less, Const(math.Inf(1)), f, x)
	m.Select(f, x, Less, smallestNormal, Const(math.Inf(-1)), f)
	m.Select(x, x, Less, Const(0), Const(math.NaN()), f)
}

// Erf computes the error function, as 1-2^(a·P(a)) for a = |x|.
func (m *Machine) Erf(x Vec) {
	defer m.scope()()
	a := m.Vec(len(x))
	m.Abs(a, x)
	m.Scope(func() { m.Mul(a, a, m.polynomial(a, erfExponent)) })
	m.exp2Minus1(a)
	m.Abs(a, a)
	m.And(x, x, Bits(signBit))
	m.Or(x, x, a)
}

// Erfc computes 1-erf(x), keeping its relative accuracy for large x. It needs five spare registers
// for every register of x.
func (m *Machine) Erfc(x Vec) {
	defer m.scope()()
	const underflow = 10.1
	a, t := m.Vec(len(x)), m.Vec(len(x))
	m.Abs(a, x)
	m.AtMost(a, a, Const(underflow))
	m.Add(t, a, Const(2))
	m.Div(t, Const(2), t)
	m.Scope(func() { m.Mul(t, t, m.polynomial(t, erfcScaled)) })

	// a² is rounded, and exp would magnify that, so what it gained becomes a factor 1+gained.
	square, gained := m.Vec(len(x)), m.Vec(len(x))
	m.Mul(square, a, a)
	m.NegMulAdd(gained, a, a, square)
	m.MulAdd(t, t, gained, t)
	m.Free(a, gained)
	m.Neg(square, square)
	m.Exp(square)
	m.Mul(t, t, square)

	m.Sub(square, Const(2), t)
	m.Select(x, x, Less, Const(0), square, t)
}
