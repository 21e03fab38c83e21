package passes_test

import (
	"testing"

	"pgregory.net/rapid"
)

// layers each map images of shape [batch, 4, 4, 4] to another. Every size being 4 lets a rewrite
// that confuses two axes run, and so be caught by its answer.
var layers = []func(t *rapid.T, m *model, x, other value) value{
	func(t *rapid.T, m *model, x, _ value) value {
		side := rapid.IntRange(1, 3).Draw(t, "side")
		return m.conv(x, side, side, 4, 4)
	},
	func(_ *rapid.T, m *model, x, _ value) value {
		return m.window("DepthwiseConv2dNative", "SAME", 1, x, 3, 3, 4, 1)
	},
	func(t *rapid.T, m *model, x, _ value) value {
		before := rapid.Int32Range(0, 2).Draw(t, "padding")
		return m.window("Conv2D", "VALID", 1, m.Op("Pad", x, m.pairs(0, 0, before, 2-before, 1, 1, 0, 0)), 3, 3, 4, 4)
	},
	func(_ *rapid.T, m *model, x, _ value) value {
		return m.Op("Tile", m.window("Conv2D", "VALID", 2, x, 1, 1, 4, 4), m.ints(1, 2, 2, 1))
	},
	func(_ *rapid.T, m *model, x, _ value) value {
		return m.Op("Reshape", m.Op("MatMul", m.Op("Reshape", x, m.ints(-1, 4)), m.weights(4, 4)), m.Op("Shape", x))
	},
	func(t *rapid.T, m *model, x, _ value) value {
		return m.einsum(rapid.SampledFrom([]string{"abcd,cdef->abef", "abcd,dcef->abef", "abcd,cdef->aebf"}).Draw(t, "equation"), x, m.weights(4, 4, 4, 4))
	},
	func(_ *rapid.T, m *model, x, _ value) value { return m.batchNorm(x, 4, false) },
	func(_ *rapid.T, m *model, x, _ value) value { return m.Op("BiasAdd", x, m.weights(4)) },
	func(t *rapid.T, m *model, x, _ value) value {
		constant := m.positive(rapid.SampledFrom([][]int{{}, {4}, {1, 1, 4}, {4, 1}, {4, 4}, {1, 4, 4, 4}}).Draw(t, "shape")...)
		if op := rapid.SampledFrom([]string{"AddV2", "Sub", "Mul", "RealDiv", "reversed"}).Draw(t, "op"); op != "reversed" {
			return m.Op(op, x, constant)
		}
		return m.Op("Sub", constant, x)
	},
	func(t *rapid.T, m *model, x, _ value) value {
		return m.Op(rapid.SampledFrom([]string{"Relu", "Relu6", "Tanh", "Sigmoid", "Neg", "Identity", "Softmax"}).Draw(t, "op"), x)
	},
	func(t *rapid.T, m *model, x, other value) value {
		return m.Op(rapid.SampledFrom([]string{"AddV2", "AddV2", "Sub", "Maximum"}).Draw(t, "op"), x, other)
	},
	func(_ *rapid.T, m *model, x, other value) value { return m.mul(x, m.Op("Sigmoid", other)) },
	func(_ *rapid.T, m *model, x, other value) value { return m.After(other.Node).Op("Identity", x) },
	func(t *rapid.T, m *model, x, other value) value {
		return m.add(x, m.With("keep_dims", true).Op("Mean", other, m.int(rapid.Int32Range(0, 3).Draw(t, "axis"))))
	},
	func(t *rapid.T, m *model, x, _ value) value {
		return m.Op("Transpose", x, m.ints(append([]int32{0}, rapid.Permutation([]int32{1, 2, 3}).Draw(t, "order")...)...))
	},
	func(t *rapid.T, m *model, x, other value) value {
		product := func(a, b value) value {
			if equation := rapid.SampledFrom([]string{"", "", "bthd,bshd->bhts", "bhts,bshd->bthd", "bhts,bhsd->bhdt"}).Draw(t, "equation"); equation != "" {
				return m.einsum(equation, a, b)
			}
			return m.With("adj_x", rapid.Bool().Draw(t, "adj_x")).With("adj_y", rapid.Bool().Draw(t, "adj_y")).Op("BatchMatMulV2", a, b)
		}
		return product(m.Op("Softmax", m.mul(product(m.Op("Tanh", x), m.Op("Tanh", other)), m.float(0.25))), other)
	},
}

// drawNetwork mostly extends the last value, so that patterns form, and at times reads an earlier one, so that they break.
func drawNetwork(t *rapid.T, m *model, values []value, mayLoop bool) []value {
	pick := func() value { return values[len(values)-1-rapid.IntRange(0, len(values)-1).Draw(t, "back")] }
	for range rapid.IntRange(2, 10).Draw(t, "length") {
		last, kind := values[len(values)-1], rapid.SampledFrom(append(layers, nil)).Draw(t, "layer")
		switch {
		case kind != nil:
			values = append(values, kind(t, m, last, pick()))
		case mayLoop:
			values = append(values, m.loop(m.int(rapid.Int32Range(0, 2).Draw(t, "trips")), []value{last, pick()}, func(m *model, _ value, vars []value) []value {
				inner := drawNetwork(t, m, []value{vars[0], vars[1]}, false)
				return []value{m.Op("Tanh", m.add(vars[0], inner[0])), vars[1]}
			})[0])
		}
	}
	return []value{values[len(values)-1], pick()}
}

func TestRandomNetworksMeanTheSameOptimised(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		x := m.input(rapid.SampledFrom([]int{1, 4, -1, -4}).Draw(t, "batch"), 4, 4, 4)
		m.result(drawNetwork(t, m, []value{x}, true)...)
		f := m.build()
		m.optimised(t, f)
		m.optimised(t, lowered(t, f))
	})
}
