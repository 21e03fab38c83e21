package mathops

import (
	"math/cmplx"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	toReal := []string{"T: {complex64, complex128} = DT_COMPLEX64", "Tout: {float, double} = DT_FLOAT"}
	declare("Real Imag Angle", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("input: T").Output("output: Tout").Attr(toReal...).Traits(infallible)
	})
	opmeta.Register(opmeta.Op("ComplexAbs").Input("x: T").Output("y: Tout").Attr(toReal...).Traits(infallible))
	opmeta.Register(opmeta.Op("Conj").Input("input: T").Output("output: T").Attr("T: {complex64, complex128, variant} = DT_COMPLEX64").
		Traits(infallible))
	opmeta.Register(opmeta.Op("Complex").Input("real: T", "imag: T").Output("out: Tout").
		Attr("T: {float, double} = DT_FLOAT", "Tout: {complex64, complex128} = DT_COMPLEX64").Traits(infallible))

	registerComplexParts[complex64, float32]()
	registerComplexParts[complex128, float64]()
}

func registerComplexParts[C tensor.Complex, F tensor.Float]() {
	registerPart := func(op string, cost float64, loop func(dst []F, x []C)) {
		fallback.RegisterKernel(op, shared(&unary[C, F]{loop, cost}), kernelkit.For[C](), fallback.TypeConstraint("Tout", tensor.DTypeOf[F]()))
	}
	registerPart("Real", loopCost, realPart[C, F])
	registerPart("Imag", loopCost, imaginaryPart[C, F])
	registerPart("Angle", functionCost, phase[C, F])
	registerPart("ComplexAbs", divisionCost, modulus[C, F])
	registerUnary("Conj", loopCost, conjugate[C])
	fallback.RegisterKernel("Complex", shared(&broadcast.Binary[F, C]{Vectors: fromParts[C, F], Cost: loopCost}),
		kernelkit.For[F](), fallback.TypeConstraint("Tout", tensor.DTypeOf[C]()))
}

func realPart[C tensor.Complex, F tensor.Float](dst []F, x []C) {
	for i, v := range x {
		dst[i] = F(real(complex128(v)))
	}
}

func imaginaryPart[C tensor.Complex, F tensor.Float](dst []F, x []C) {
	for i, v := range x {
		dst[i] = F(imag(complex128(v)))
	}
}

func phase[C tensor.Complex, F tensor.Float](dst []F, x []C) {
	for i, v := range x {
		dst[i] = F(cmplx.Phase(complex128(v)))
	}
}

func modulus[C tensor.Complex, F tensor.Float](dst []F, x []C) {
	for i, v := range x {
		dst[i] = F(cmplx.Abs(complex128(v)))
	}
}

func conjugate[C tensor.Complex](dst, x []C) {
	for i, v := range x {
		dst[i] = C(cmplx.Conj(complex128(v)))
	}
}

func fromParts[C tensor.Complex, F tensor.Float](dst []C, re, im []F) {
	for i := range dst {
		dst[i] = C(complex(float64(re[i]), float64(im[i])))
	}
}

func squaredMagnitude[C tensor.Complex](dst, x []C) {
	for i, v := range x {
		z := complex128(v)
		dst[i] = C(complex(real(z)*real(z)+imag(z)*imag(z), 0))
	}
}

func complexSign(z complex128) complex128 {
	if z == 0 {
		return 0
	}
	length := cmplx.Abs(z)
	return complex(real(z)/length, imag(z)/length)
}
