package passes_test

import "testing"

func TestFuseDenseStacks(t *testing.T) {
	layer := func(m *model, x value, in, out int, activation string) value {
		return m.Op(activation, m.Op("BiasAdd", m.Op("MatMul", x, m.weights(in, out)), m.weights(out)))
	}
	fires(t, "fuse-dense-stacks",
		example{"five layers", "_DenseStack", func(m *model) value {
			hidden := layer(m, layer(m, m.input(-3, 5), 5, 40, "Relu"), 40, 7, "LeakyRelu")
			return m.Op("MatMul", layer(m, m.mul(m.Op("MatMul", hidden, m.weights(7, 9)), m.weights(9)), 9, 4, "Tanh"), m.weights(4, 2))
		}},
		example{"up to a layer that is fetched too", "_DenseStack _MatMul+Tanh", func(m *model) value {
			hidden := layer(m, layer(m, m.input(-3, 5), 5, 6, "Relu"), 6, 7, "Relu")
			m.result(hidden)
			return layer(m, hidden, 7, 4, "Tanh")
		}})
	holdsBack(t, "fuse-dense-stacks",
		example{"a residual", "_MatMul _MatMul+Relu", func(m *model) value {
			x := m.input(3, 5)
			return m.add(x, m.Op("MatMul", layer(m, x, 5, 6, "Relu"), m.weights(6, 5)))
		}})
}
