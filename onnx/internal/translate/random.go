package translate

import (
	"math"

	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const ownNumbers = "A seed gives other numbers than in ONNX Runtime"
	standard.define(1, "RandomNormal() dtype mean scale seed shape", randomNormal).withHalves().except(ownNumbers)
	standard.define(1, "RandomNormalLike(input) dtype mean scale seed", randomNormal).withHalves().except(ownNumbers)
	standard.define(1, "RandomUniform() dtype high low seed shape", randomUniform).withHalves().except(ownNumbers)
	standard.define(1, "RandomUniformLike(input) dtype high low seed", randomUniform).withHalves().except(ownNumbers)
	standard.define(15, "Bernoulli(input) dtype seed", bernoulli).withHalves().except(ownNumbers)
	standard.define(7, "Multinomial(input) dtype sample_size seed", multinomial).except(ownNumbers)
	standard.defineMany(7, "Dropout(data ratio? training_mode?) ratio seed", dropout).withHalves().except("Training")
}

// seeded adds the node's seed, if it has one, to the attributes of a random op.
func (n *node) seeded(others attrs) attrs {
	if n.hasAttr("seed") {
		others["seed"] = int64(math.Float32bits(float32(n.floatAttr("seed", 0))))
		others["seed2"] = 1 // Two zeros would ask for a random seed.
	}
	return others
}

// draw returns random numbers of the shape and dtype that the node asks for.
func (n *node) draw(op string) value {
	if n.has(0) {
		return n.OpWith(op, n.seeded(attrs{"dtype": n.dtypeAttr("dtype", n.in(0).DType())}), n.Shape(n.in(0)))
	}
	n.needAttr("shape")
	return n.OpWith(op, n.seeded(attrs{"dtype": n.dtypeAttr("dtype", tensor.Float32)}), n.Ints(n.intsAttr("shape")...))
}

func randomNormal(n *node) value {
	return affine(n.Builder, n.draw("RandomStandardNormal"), n.floatAttr("scale", 1), n.floatAttr("mean", 0))
}

func randomUniform(n *node) value {
	low := n.floatAttr("low", 0)
	return affine(n.Builder, n.draw("RandomUniform"), n.floatAttr("high", 1)-low, low)
}

func bernoulli(n *node) value {
	chances := n.widened(n.in(0))
	drawn := n.OpWith("RandomUniform", n.seeded(attrs{"dtype": chances.DType()}), n.Shape(chances))
	return n.Cast(n.Op("Less", drawn, chances), n.dtypeAttr("dtype", n.in(0).DType()))
}

func multinomial(n *node) value {
	dtype := n.dtypeAttr("dtype", tensor.Int32)
	return n.OpWith("Multinomial", n.seeded(attrs{"output_dtype": dtype}), n.in(0), n.Int32(n.countAttr("sample_size", 1)))
}

func dropout(n *node) []value {
	x := n.in(0)
	if n.has(2) {
		x = n.Assert(x, n.Op("LogicalNot", n.in(2)), "training_mode is not supported")
	}
	mask := n.Op("Fill", n.Shape(x), n.Const(tensor.Scalar(true)))
	if n.version < 10 {
		mask = n.Cast(mask, x.DType())
	}
	return []value{x, mask}
}
