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
