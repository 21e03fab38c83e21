package passes_test

import (
	"testing"

	"github.com/kfrt/kfrt/tensor"
)

func (m *model) lookUp(width int, rows ...int32) value {
	return m.Op("GatherV2", m.weights(5, width), m.argument(tensor.Vector(rows...), tensor.Partial(-1)), m.int(0))
}

func (m *model) concat(axis int32, parts ...value) value {
	return m.Op("ConcatV2", append(parts, m.int(axis))...)
}

func TestFuseJoins(t *testing.T) {
	fires(t, "fuse-joins",
		example{"concatenated embeddings", "_Join", func(m *model) value {
			return m.concat(1, m.lookUp(3, 4, 0), m.input(-2, 2), m.lookUp(1, 1, 1))
		}},
		example{"stacked embeddings", "_Join", func(m *model) value {
			return m.With("axis", 1).Op("Pack", m.input(-2, 3), m.lookUp(3, 4, 0))
		}},
		example{"an index out of range fails", "_Join", func(m *model) value { return m.concat(1, m.lookUp(3, 5), m.lookUp(3, 0)) }},
		example{"a dense block", "_Conv2D 2*_Join+Relu", func(m *model) value {
			first := m.concat(3, m.input(-2, 3, 3, 4), m.input(-2, 3, 3, 2))
			second := m.concat(-1, first, m.conv(m.Op("Relu", m.batchNorm(first, 6, false)), 1, 1, 6, 2))
			return m.Op("Relu", m.batchNorm(second, 8, false))
		}})
	holdsBack(t, "fuse-joins",
		example{"along the batch", "ConcatV2 2*GatherV2", func(m *model) value { return m.concat(0, m.lookUp(3, 4), m.lookUp(3, 0)) }},
		example{"a concatenation that is fetched too", "ConcatV2 _ScaleShift", func(m *model) value {
			both := m.concat(3, m.input(2, 3, 3, 4), m.input(2, 3, 3, 2))
			m.result(both)
			return m.batchNorm(both, 6, false)
		}})
}

func TestPlaceParts(t *testing.T) {
	fires(t, "place-parts",
		example{"branches", "_PlacedConv2D _PlacedConv2D+Relu", func(m *model) value {
			x := m.input(-2, 5, -6, 4)
			return m.concat(3, m.Op("Relu", m.batchNorm(m.conv(x, 3, 3, 4, 5), 5, false)), m.conv(x, 1, 1, 4, 2))
		}},
		example{"parts that are copied", "_Conv2D 3*_Place _PlacedConv2D", func(m *model) value {
			x := m.input(2, 5, 5, 4)
			shared := m.conv(x, 1, 1, 4, 3)
			return m.concat(-1, x, shared, m.conv(shared, 3, 3, 3, 2), x)
		}},
		example{"nested", "Shape _Place 3*_PlacedConv2D", func(m *model) value {
			x := m.input(-2, 5, 5, 4)
			y := m.concat(3, m.conv(x, 1, 1, 4, 1), m.concat(3, m.conv(x, 1, 3, 4, 2), m.conv(x, 3, 1, 4, 3)))
			m.result(m.Op("Shape", y))
			return y
		}},
		example{"another height fails", "_Place _PlacedConv2D", func(m *model) value {
			return m.concat(3, m.conv(m.input(2, -5, 5, 4), 1, 1, 4, 3), m.input(2, -4, 5, 4))
		}})
	holdsBack(t, "place-parts",
		example{"along the width", "ConcatV2 _Conv2D", func(m *model) value {
			x := m.input(2, 5, 5, 4)
			return m.concat(2, x, m.conv(x, 1, 1, 4, 4))
		}},
		example{"unknown channels", "ConcatV2 _Conv2D", func(m *model) value {
			return m.concat(3, m.input(2, 5, 5, -3), m.conv(m.input(2, 5, 5, 4), 1, 1, 4, 4))
		}})
}
