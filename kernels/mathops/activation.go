package mathops

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

const (
	seluScale = 1.0507009873554804934193349852946
	seluAlpha = 1.6732632423543772848170429916717
)

var leakyReluAttrs = []string{"alpha: float = 0.2", typeAttr(floatTypes) + " = DT_FLOAT"}

func init() {
	declareActivation := func(ops string, attrs ...string) {
		declare(ops, func(op *opmeta.Builder) *opmeta.Builder {
			return op.Input("features: T").Output("activations: T").Attr(attrs...).Traits(infallible)
		})
	}
	declareActivation("Relu", typeAttr(realTypes, "qint8"))
	declareActivation("Relu6", "T: realnumbertype")
	declareActivation("Elu Selu Softplus Softsign", typeAttr(floatTypes))
	declareActivation("LeakyRelu", leakyReluAttrs...)

	registerActivations[float32]()
	registerActivations[float64]()
	register[float32]("LeakyRelu", newVectorizedLeakyRelu)
	register[float64]("LeakyRelu", newLeakyRelu)
	registerRectifiers[int8]()
	registerRectifiers[int16]()
	registerRectifiers[int32]()
	registerRectifiers[int64]()
	registerRectifiers[uint8]()
	registerRectifiers[uint16]()
	registerRectifiers[uint32]()
	registerRectifiers[uint64]()
}

func registerRectifiers[T tensor.Real]() {
	registerUnary("Relu", loopCost, relu[T])
	registerUnary("Relu6", loopCost, relu6[T])
}

func registerActivations[T tensor.Float]() {
	registerRectifiers[T]()
	registerUnary("Elu", functionCost, eachReal[T](elu))
	registerUnary("Selu", functionCost, eachReal[T](selu))
	registerUnary("Softplus", functionCost, eachReal[T](softplus))
	registerUnary("Softsign", divisionCost, softsign[T])
}

func newVectorizedLeakyRelu(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var alpha float32
	err := c.GetAttr("alpha", &alpha)
	return new(vectorizedActivation(kernelkit.Table(c), fused.Activation{Kind: simd.LeakyRelu, Alpha: alpha})), err
}

func newLeakyRelu(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var alpha float64
	err := c.GetAttr("alpha", &alpha)
	return &unary[float64, float64]{cost: loopCost, loop: func(dst, x []float64) {
		for i, v := range x {
			if v <= 0 {
				v *= alpha
			}
			dst[i] = v
		}
	}}, err
}

func relu[T tensor.Real](dst, x []T) {
	for i, v := range x {
		dst[i] = max(v, 0)
	}
}

func relu6[T tensor.Real](dst, x []T) {
	for i, v := range x {
		dst[i] = min(max(v, 0), 6)
	}
}

func softsign[T tensor.Float](dst, x []T) {
	for i, v := range x {
		dst[i] = v / (1 + max(v, -v))
	}
}

func elu(x float64) float64 {
	if x < 0 {
		return math.Expm1(x)
	}
	return x
}

func selu(x float64) float64 {
	if x < 0 {
		return seluScale * seluAlpha * math.Expm1(x)
	}
	return seluScale * x
}

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
