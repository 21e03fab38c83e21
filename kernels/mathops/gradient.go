package mathops

import (
	"math"
	"math/cmplx"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// Models that serve saliency maps, forces or other derivatives of their inputs contain these ops.

func init() {
	declareGradient := func(ops, second string, attrs ...string) {
		declare(ops, func(op *opmeta.Builder) *opmeta.Builder {
			return op.Input("gradients: T", second).Output("backprops: T").Attr(attrs...).SameShapeAs(0)
		})
	}
	declareGradient("ReluGrad Relu6Grad", "features: T", "T: realnumbertype")
	declareGradient("SoftplusGrad SoftsignGrad", "features: T", typeAttr(floatTypes))
	declareGradient("LeakyReluGrad", "features: T", leakyReluAttrs...)
	declareGradient("EluGrad SeluGrad", "outputs: T", typeAttr(floatTypes))
	declare("TanhGrad SigmoidGrad SqrtGrad RsqrtGrad ReciprocalGrad InvGrad", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("y: T", "dy: T").Output("z: T").Attr(typeAttr(inexactTypes)).SameShapeAs(0)
	})

	registerFloatGradients[float32]()
	registerFloatGradients[float64]()
	registerFunctionGradients(conjugated[complex64])
	registerFunctionGradients(conjugated[complex128])
	registerRectifierGradients[int8]()
	registerRectifierGradients[int16]()
	registerRectifierGradients[int32]()
	registerRectifierGradients[int64]()
	registerRectifierGradients[uint8]()
	registerRectifierGradients[uint16]()
	registerRectifierGradients[uint32]()
	registerRectifierGradients[uint64]()
}

func newGradient[T any](cost float64, loop func(dst, x, y []T)) fallback.OpKernel {
	return sameShapes{&broadcast.Binary[T, T]{Vectors: loop, Cost: cost}}
}

func registerGradient[T any](op string, cost float64, loop func(dst, x, y []T)) {
	register[T](op, shared(newGradient(cost, loop)))
}

func registerRectifierGradients[T tensor.Real]() {
	registerGradient("ReluGrad", loopCost, reluGradient[T])
	registerGradient("Relu6Grad", loopCost, relu6Gradient[T])
}

func registerFloatGradients[T tensor.Float]() {
	registerRectifierGradients[T]()
	registerFunctionGradients(func(loop gradientLoop[T]) gradientLoop[T] { return loop })
	registerGradient("EluGrad", loopCost, exponentialUnitGradient[T](1, 1))
	registerGradient("SeluGrad", loopCost, exponentialUnitGradient[T](seluScale, seluScale*seluAlpha))
	registerGradient("SoftplusGrad", functionCost, softplusGradient[T])
	registerGradient("SoftsignGrad", divisionCost, softsignGradient[T])
	register[T]("LeakyReluGrad", newLeakyReluGradient[T])
}

// gradientLoop takes a function's result y, and the gradient dy of that result.
type gradientLoop[T inexact] = func(dst, y, dy []T)

func registerFunctionGradients[T inexact](adapt func(gradientLoop[T]) gradientLoop[T]) {
	registerGradient("TanhGrad", loopCost, tanhGradient[T])
	registerGradient("SigmoidGrad", loopCost, sigmoidGradient[T])
	registerGradient("SqrtGrad", divisionCost, adapt(keepingZeros(sqrtGradient[T])))
	registerGradient("RsqrtGrad", loopCost, adapt(keepingZeros(rsqrtGradient[T])))
	registerGradient("ReciprocalGrad", loopCost, adapt(keepingZeros(reciprocalGradient[T])))
	registerGradient("InvGrad", loopCost, adapt(keepingZeros(reciprocalGradient[T])))
}

// conjugated makes a loop see the conjugate of y, as TensorFlow's complex gradients do, but for those of Tanh and
// Sigmoid, whose callers conjugate.
func conjugated[T tensor.Complex](loop gradientLoop[T]) gradientLoop[T] {
	return func(dst, y, dy []T) {
		flipped := make([]T, len(y))
		for i, v := range y {
			flipped[i] = T(cmplx.Conj(complex128(v)))
		}
		loop(dst, flipped, dy)
	}
}

func tanhGradient[T inexact](dst, y, dy []T) {
	for i, v := range y {
		dst[i] = dy[i] * (1 - v*v)
	}
}

func sigmoidGradient[T inexact](dst, y, dy []T) {
	for i, v := range y {
		dst[i] = dy[i] * v * (1 - v)
	}
}

func sqrtGradient[T inexact](dst, y, dy []T) {
	for i, v := range y {
		dst[i] = 0.5 * dy[i] / v
	}
}

func rsqrtGradient[T inexact](dst, y, dy []T) {
	for i, v := range y {
		dst[i] = -0.5 * dy[i] * v * v * v
	}
}

func reciprocalGradient[T inexact](dst, y, dy []T) {
	for i, v := range y {
		dst[i] = -dy[i] * v * v
	}
}

func reluGradient[T tensor.Real](dst, gradients, features []T) {
	for i, v := range features {
		var slope T
		if v > 0 {
			slope = 1
		}
		dst[i] = gradients[i] * slope
	}
}

func relu6Gradient[T tensor.Real](dst, gradients, features []T) {
	for i, v := range features {
		var slope T
		if v > 0 && v < 6 {
			slope = 1
		}
		dst[i] = gradients[i] * slope
	}
}

func newLeakyReluGradient[T tensor.Float](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var alpha float32
	err := c.GetAttr("alpha", &alpha)
	return newGradient(loopCost, func(dst, gradients, features []T) {
		for i, v := range features {
			slope := T(alpha)
			if v > 0 {
				slope = 1
			}
			dst[i] = gradients[i] * slope
		}
	}), err
}

// exponentialUnitGradient is that of scale*x above zero, and depth*(exp(x)-1) below.
func exponentialUnitGradient[T tensor.Float](scale, depth T) func(dst, gradients, outputs []T) {
	return func(dst, gradients, outputs []T) {
		for i, v := range outputs {
			slope := scale
			if v < 0 {
				slope = v + depth
			}
			dst[i] = gradients[i] * slope
		}
	}
}

func softplusGradient[T tensor.Float](dst, gradients, features []T) {
	for i, v := range features {
		dst[i] = gradients[i] * T(sigmoid(float64(v)))
	}
}

func softsignGradient[T tensor.Float](dst, gradients, features []T) {
	for i, v := range features {
		divisor := 1 + T(math.Abs(float64(v)))
		dst[i] = gradients[i] / (divisor * divisor)
	}
}

// keepingZeros passes on a gradient of zero even where the derivative is not finite, as TensorFlow does.
func keepingZeros[T inexact](loop gradientLoop[T]) gradientLoop[T] {
	return func(dst, y, dy []T) {
		for start := 0; start < len(dst); {
			end := start
			for end < len(dst) && dy[end] != 0 {
				end++
			}
			loop(dst[start:end], y[start:end], dy[start:end])
			for start = end; start < len(dst) && dy[start] == 0; start++ {
				dst[start] = 0
			}
		}
	}
}
