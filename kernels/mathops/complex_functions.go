package mathops

import (
	"math"
	"math/cmplx"
)

// These are the complex functions that math/cmplx lacks, or gets wrong for large arguments.

func complexExpm1(z complex128) complex128 {
	grown := math.Expm1(real(z))
	halfSine := math.Sin(imag(z) / 2)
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

// The inverse functions follow Kahan's "Branch Cuts for Complex Elementary Functions", whose forms do not
// cancel.

func rootsAroundOne(z complex128) (ofOneMinus, ofOnePlus complex128) {
	return cmplx.Sqrt(complex(1-real(z), -imag(z))), cmplx.Sqrt(complex(1+real(z), imag(z)))
}

func complexAsin(z complex128) complex128 {
	minus, plus := rootsAroundOne(z)
	return complex(math.Atan2(real(z), real(minus*plus)), math.Asinh(imag(cmplx.Conj(minus)*plus)))
}

func complexAcos(z complex128) complex128 {
	minus, plus := rootsAroundOne(z)
	return complex(2*math.Atan2(real(minus), real(plus)), math.Asinh(imag(cmplx.Conj(plus)*minus)))
}

func complexAsinh(z complex128) complex128 {
	w := complexAsin(complex(imag(z), real(z)))
	return complex(imag(w), real(w))
}

func complexAcosh(z complex128) complex128 {
	w := complexAcos(z)
	return complex(math.Abs(imag(w)), math.Copysign(real(w), imag(z)))
}

func complexAtanh(z complex128) complex128 {
	x, y := math.Abs(real(z)), imag(z)
	realPart := math.Log1p(4*x/((1-x)*(1-x)+y*y)) / 4
	return complex(math.Copysign(realPart, real(z)), math.Atan2(2*y, (1-x)*(1+x)-y*y)/2)
}

func complexAtan(z complex128) complex128 {
	w := complexAtanh(complex(imag(z), real(z)))
	return complex(imag(w), real(w))
}
