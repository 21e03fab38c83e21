package translate

import (
	"math"
	"strings"

	"github.com/kfrt/kfrt/onnx/internal/emit"
)

// activation is a function with up to two parameters, which the recurrent layers can also name.
type activation struct {
	// since is 0 if only those layers know it.
	since      int
	parameters []parameter
	apply      func(b *emit.Builder, x value, alpha, beta float64) value
}

type parameter struct {
	name      string
	byDefault float64
}

func unary(op string) func(*emit.Builder, value, float64, float64) value {
	return func(b *emit.Builder, x value, _, _ float64) value { return b.Op(op, x) }
}

var activations = map[string]activation{
	"Relu":            {6, nil, unary("Relu")},
	"Sigmoid":         {6, nil, unary("Sigmoid")},
	"Tanh":            {6, nil, unary("Tanh")},
	"Softplus":        {1, nil, unary("Softplus")},
	"Softsign":        {1, nil, unary("Softsign")},
	"LeakyRelu":       {6, []parameter{{"alpha", 0.01}}, leakyRelu},
	"Elu":             {6, []parameter{{"alpha", 1}}, elu},
	"Celu":            {12, []parameter{{"alpha", 1}}, celu},
	"Selu":            {6, []parameter{{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}}, selu},
	"ThresholdedRelu": {10, []parameter{{"alpha", 1}}, thresholdedRelu},
	"HardSigmoid":     {6, []parameter{{"alpha", 0.2}, {"beta", 0.5}}, hardSigmoid},
	"HardSwish":       {14, nil, hardSwish},
	"Swish":           {24, []parameter{{"alpha", 1}}, swish},
	"Mish":            {18, nil, mish},
	"Affine":          {0, []parameter{{"alpha", 1}, {"beta", 0}}, affine},
	"ScaledTanh":      {0, []parameter{{"alpha", 1}, {"beta", 1}}, scaledTanh},
}

func init() {
	for name, a := range activations {
		if a.since == 0 {
			continue
		}
		attributes := mapped(a.parameters, func(p parameter) string { return p.name })
		standard.define(a.since, name+"(X) "+strings.Join(attributes, " "), func(n *node) value {
			var given [2]float64
			for i, p := range a.parameters {
				given[i] = n.floatAttr(p.name, p.byDefault)
			}
			return a.apply(n.Builder, n.in(0), given[0], given[1])
		})
	}
	standard.define(7, "PRelu(X slope)", parametricRelu)
	standard.define(9, "Shrink(X) bias lambd", shrink)
	standard.define(20, "Gelu(X) approximate", chosenGelu)
	standard.define(29, "GeGLU(A B) approximate", func(n *node) value { return n.Mul(chosenGelu(n), n.in(1)) })
	standard.define(28, "SwiGLU(A B) alpha", func(n *node) value {
		return n.Mul(swish(n.Builder, n.in(0), n.floatAttr("alpha", 1), 0), n.in(1))
	})
	standard.define(1, "Softmax(X) axis", alongAxis(func(n *node, x value) value { return n.Op("Softmax", x) }))
	standard.define(1, "LogSoftmax(X) axis", alongAxis(func(n *node, x value) value { return n.Op("LogSoftmax", x) }))
	standard.define(1, "Hardmax(X) axis", alongAxis(hardmax))

	microsoft.define(1, "Gelu(X)", func(n *node) value { return n.gelu(n.in(0)) })
	microsoft.define(1, "BiasGelu(X bias)", func(n *node) value { return n.gelu(n.Add(n.in(0), n.in(1))) })
	microsoft.define(1, "FastGelu(X bias?)", func(n *node) value { return n.geluByTanh(n.plus(n.in(0), n.in(1))) })
	microsoft.define(1, "QuickGelu(X) alpha", func(n *node) value { return swish(n.Builder, n.in(0), n.floatAttr("alpha", 1.702), 0) })
}

func leakyRelu(b *emit.Builder, x value, slope, _ float64) value {
	return b.OpWith("LeakyRelu", attrs{"alpha": float32(slope)}, x)
}

func elu(b *emit.Builder, x value, alpha, _ float64) value {
	if alpha == 1 {
		return b.Op("Elu", x)
	}
	return b.Select(b.Op("Greater", x, b.Number(x, 0)), x, b.Scale(b.Op("Expm1", x), alpha))
}

func celu(b *emit.Builder, x value, alpha, _ float64) value {
	return b.Select(b.Op("Greater", x, b.Number(x, 0)), x, b.Scale(b.Op("Expm1", b.Scale(x, 1/alpha)), alpha))
}

func selu(b *emit.Builder, x value, alpha, gamma float64) value {
	return b.Scale(elu(b, x, alpha, 0), gamma)
}

func thresholdedRelu(b *emit.Builder, x value, threshold, _ float64) value {
	return b.Select(b.Op("Greater", x, b.Number(x, threshold)), x, b.Number(x, 0))
}

func hardSigmoid(b *emit.Builder, x value, alpha, beta float64) value {
	if float32(alpha) == float32(1.0/6) && beta == 0.5 { // PyTorch's, in the spelling that fuses.
		return b.Scale(b.Op("Relu6", b.Shift(x, 3)), 1.0/6)
	}
	return clamp(b, affine(b, x, alpha, beta), 0, 1)
}

func clamp(b *emit.Builder, x value, lo, hi float64) value {
	return b.Op("Minimum", b.Op("Maximum", x, b.Number(x, lo)), b.Number(x, hi))
}

func hardSwish(b *emit.Builder, x value, _, _ float64) value {
	return b.Mul(x, hardSigmoid(b, x, 1.0/6, 0.5))
}

func swish(b *emit.Builder, x value, alpha, _ float64) value {
	return b.Mul(x, b.Op("Sigmoid", b.Scale(x, alpha)))
}

func mish(b *emit.Builder, x value, _, _ float64) value {
	return b.Mul(x, b.Op("Tanh", b.Op("Softplus", x)))
}

func affine(b *emit.Builder, x value, alpha, beta float64) value {
	return b.Shift(b.Scale(x, alpha), beta)
}

func scaledTanh(b *emit.Builder, x value, alpha, beta float64) value {
	return b.Scale(b.Op("Tanh", b.Scale(x, beta)), alpha)
}

func parametricRelu(n *node) value {
	x := n.in(0)
	return n.Select(n.Op("Less", x, n.Number(x, 0)), n.Mul(x, n.in(1)), x)
}

func shrink(n *node) value {
	x := n.asFloat(n.in(0))
	bias := n.floatAttr("bias", 0)
	threshold := n.floatAttr("lambd", 0.5)
	above := n.Select(n.Op("Greater", x, n.Number(x, threshold)), n.Shift(x, -bias), n.Number(x, 0))
	return n.Cast(n.Select(n.Op("Less", x, n.Number(x, -threshold)), n.Shift(x, bias), above), n.in(0).DType())
}

func chosenGelu(n *node) value {
	if n.choice("approximate", "none", "tanh") == "tanh" {
		return n.geluByTanh(n.in(0))
	}
	return n.gelu(n.in(0))
}

func (n *node) gelu(x value) value {
	return n.Mul(n.Scale(x, 0.5), n.Shift(n.Op("Erf", n.Scale(x, 1/math.Sqrt2)), 1))
}

func (n *node) geluByTanh(x value) value {
	cubic := n.Add(x, n.Scale(n.Op("Pow", x, n.Number(x, 3)), 0.044715))
	return n.Mul(n.Scale(x, 0.5), n.Shift(n.Op("Tanh", n.Scale(cubic, math.Sqrt(2/math.Pi))), 1))
}

// alongAxis applies a function of the last axis along the node's. Before version 13 that takes in the later axes too.
func alongAxis(apply func(*node, value) value) func(*node) value {
	return func(n *node) value {
		x := n.in(0)
		axis := n.intAttr("axis", -1)
		if n.version < 13 {
			axis = n.intAttr("axis", 1)
		}
		switch {
		case axis == -1 || n.Axis(x, axis) == n.Rank(x)-1:
			return apply(n, x)
		case n.version < 13:
			return n.Op("Reshape", apply(n, n.flattened(x, n.Axis(x, axis))), n.Shape(x))
		}
		return n.MoveAxis(apply(n, n.MoveAxis(x, axis, -1)), -1, axis)
	}
}

func hardmax(n *node, x value) value {
	largest := n.ExpandDims(n.Op("ArgMax", x, n.Int(-1)), -1)
	return n.Cast(n.Op("Equal", largest, n.Iota(n.Size(x, -1))), x.DType())
}
