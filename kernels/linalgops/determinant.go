package linalgops

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/opmeta"
)

func init() {
	define("MatrixDeterminant", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("input: T").Output("output: T").Attr(typeAttr)
	}, fallback.FactoryOf(determinant[float64]), fallback.FactoryOf(determinant[complex128]))
	define("LogMatrixDeterminant", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("input: T").Output("sign: T", "log_abs_determinant: T").Attr(typeAttr)
	}, fallback.FactoryOf(logDeterminant[float64]), fallback.FactoryOf(logDeterminant[complex128]))
}

func determinant[W number](ctx *fallback.OpKernelContext) error {
	b, input := newSquareBatch(ctx), ctx.Input(0)
	out := b.output(0)
	return b.forEach(out, func(i int) error {
		sign, logarithm := signAndLogarithm(load[W](input, i))
		matrix[W]{1, 1, []W{sign * fromReal[W](math.Exp(logarithm))}}.store(out, i)
		return nil
	})
}

func logDeterminant[W number](ctx *fallback.OpKernelContext) error {
	b, input := newSquareBatch(ctx), ctx.Input(0)
	signs, logarithms := b.output(0), b.output(1)
	return b.forEach(signs, func(i int) error {
		sign, logarithm := signAndLogarithm(load[W](input, i))
		matrix[W]{1, 1, []W{sign}}.store(signs, i)
		column[W](logarithm).store(logarithms, i)
		return nil
	})
}

// signAndLogarithm gives a determinant in a form that does not overflow. That of a singular matrix has sign 0.
func signAndLogarithm[W number](a matrix[W]) (sign W, logarithm float64) {
	sign = 1
	if a.rows == 0 {
		return sign, 0
	}
	for i, pivot := range algebraOf[W]().LU(a) {
		diagonal := a.row(i)[i]
		if diagonal == 0 {
			return 0, math.Inf(-1)
		}
		if pivot != i {
			sign = -sign
		}
		sign *= diagonal / fromReal[W](magnitude(diagonal))
		logarithm += math.Log(magnitude(diagonal))
	}
	return sign, logarithm
}
