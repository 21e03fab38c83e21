package passes_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/tensor"
)

func TestChooseBranches(t *testing.T) {
	branches := func(m *model, x value) []*graph.Function {
		return []*graph.Function{m.function("First", []value{x}, applying("Sin")), m.function("Last", []value{x}, applying("Cos"))}
	}
	fires(t, "choose-branches",
		example{"by a shape", "Sin", func(m *model) value {
			x := m.input(-2, 3)
			both := branches(m, x)
			return m.If(m.Op("Equal", m.size(x, 1), m.int(3)), both[0], both[1], x).Output(0)
		}},
		example{"a negative integer is true", "Sin", func(m *model) value {
			x := m.input(3)
			both := branches(m, x)
			return m.If(m.int(-2), both[0], both[1], x).Output(0)
		}},
		example{"an index out of range", "Cos", func(m *model) value {
			x := m.input(3)
			return m.Case(m.int(-1), branches(m, x), x).Output(0)
		}})
}

func TestOptimizeBranches(t *testing.T) {
	fires(t, "optimize-bodies", example{"constants sink, and the untaken side may fail", "StatelessIf{FloorDiv}{}", func(m *model) value {
		args := []value{m.int(6), m.int(0), m.Op("Cos", m.input(3))}
		divide := func(divisor int) func(*model, []value) []value {
			return func(m *model, args []value) []value {
				return []value{m.Op("Sin", args[2]), m.Op("FloorDiv", args[0], args[divisor])}
			}
		}
		return m.If(m.scalarInput(tensor.Scalar(true)), m.function("Then", args, divide(0)), m.function("Else", args, divide(1)), args...).Output(1)
	}})
}

// addingEachTime returns a loop that adds op(a, b) to a in each iteration.
func addingEachTime(m *model, trips value, op string, a, b value) value {
	return m.loop(trips, []value{a, a, b}, func(m *model, _ value, vars []value) []value {
		return []value{m.Op("Sub", vars[0], m.Op(op, vars[1], vars[2])), vars[1], vars[2]}
	})[0]
}

func TestOptimizeLoops(t *testing.T) {
	integer := func(m *model, x int32) value { return m.scalarInput(tensor.Scalar(x)) }
	fires(t, "optimize-bodies",
		example{"an invariant that is safe", "Atan2 StatelessWhile{AddV2 Sub}{Less}", func(m *model) value {
			return addingEachTime(m, integer(m, 3), "Atan2", m.input(2, 3), m.input(3))
		}},
		example{"a division in a loop that is sure to run", "FloorDiv StatelessWhile{AddV2 Sub}{Less}", func(m *model) value {
			return addingEachTime(m, m.int(2), "FloorDiv", integer(m, 7), integer(m, 2))
		}},
		example{"unused variables", "StatelessWhile{AddV2 Cos Sin}{Less}", func(m *model) value {
			x := m.input(3)
			return m.loop(m.int(3), []value{x, x, m.Op("Tan", x)}, func(m *model, _ value, vars []value) []value {
				return []value{m.Op("Cos", vars[1]), m.Op("Sin", vars[0]), m.Op("Atan2", vars[2], vars[0])}
			})[0]
		}},
		example{"a size that grows", "Shape StatelessWhile{AddV2 ConcatV2}{Less} StridedSlice", func(m *model) value {
			grown := m.loop(m.int(3), []value{m.input(2, 1)}, func(m *model, _ value, vars []value) []value {
				return []value{m.Op("ConcatV2", vars[0], vars[0], m.int(1))}
			})[0]
			return m.size(grown, 1)
		}})
	holdsBack(t, "optimize-bodies",
		example{"a division by zero in a loop of no trips", "StatelessWhile{AddV2 FloorDiv Sub}{Less}", func(m *model) value {
			return addingEachTime(m, integer(m, 0), "FloorDiv", integer(m, 7), integer(m, 0))
		}},
		example{"shapes that clash in a loop of no trips", "StatelessWhile{AddV2 Atan2 Sub}{Less}", func(m *model) value {
			return addingEachTime(m, integer(m, 0), "Atan2", m.input(-2), m.input(-3))
		}})
	fires(t, "optimize-bodies", example{"effects", "ReadVariableOp VarHandleOp While{AddV2 AssignAddVariableOp}{Less}", func(m *model) value {
		handle := m.loop(m.int(3), []value{m.variable("sum", m.noise(0, 1, 3)), m.input(3)}, func(m *model, _ value, vars []value) []value {
			m.Effect(m.Node("AssignAddVariableOp", vars[0], vars[1]))
			return vars
		})[0]
		return m.read(handle)
	}})
}

// recurrent runs cell over the steps of a sequence, with x projected to width columns.
func recurrent(m *model, width int, states []value, cell func(m *model, x value, states []value) []value) value {
	steps, anyShape := m.input(-4, 2, 5), m.int(-1)
	list := m.Op("TensorListFromTensor", steps, anyShape)
	return m.loop(m.size(steps, 0), append(states, list, m.weights(5, width)), func(m *model, i value, vars []value) []value {
		fixed := vars[len(states):]
		x := m.With("element_dtype", tensor.Float32).Op("TensorListGetItem", fixed[0], i, m.int(-1))
		return append(cell(m, m.Op("BiasAdd", m.Op("MatMul", x, fixed[1]), m.weights(width)), vars[:len(states)]), fixed...)
	})[0]
}

func (m *model) split(x value, count int) []value {
	return m.With("num_split", count).Node("Split", m.int(1), x).Outputs()
}

func lstm(m *model, gates []value, carry value) []value {
	carry = m.add(m.mul(m.Op("Sigmoid", gates[1]), carry), m.mul(m.Op("Sigmoid", gates[0]), m.Op("Tanh", gates[2])))
	return []value{m.mul(m.Op("Sigmoid", gates[3]), m.Op("Tanh", carry)), carry}
}

func gru(m *model, x, recurrent []value, previous value) value {
	update, reset := m.Op("Sigmoid", m.add(x[0], recurrent[0])), m.Op("Sigmoid", m.add(x[1], recurrent[1]))
	return m.add(m.mul(update, previous), m.mul(m.Op("Sub", m.float(1), update), m.Op("Tanh", m.add(x[2], m.mul(reset, recurrent[2])))))
}

func TestRecurrentLayers(t *testing.T) {
	around := func(cell string) string {
		return "Shape StatelessWhile{AddV2 TensorListGetItem " + cell + " _MatMul}{Less} StridedSlice TensorListFromTensor _MatMul"
	}
	layers := []example{
		{"LSTM", around("_LSTMCell"), func(m *model) value {
			return recurrent(m, 12, []value{m.input(2, 3), m.input(2, 3)}, func(m *model, x value, states []value) []value {
				return lstm(m, m.split(m.add(x, m.Op("MatMul", states[0], m.weights(3, 12))), 4), states[1])
			})
		}},
		{"GRU", around("_GRUCell"), func(m *model) value {
			return recurrent(m, 9, []value{m.input(2, 3)}, func(m *model, x value, states []value) []value {
				inner := m.Op("MatMul", states[0], m.weights(3, 9))
				var columns []value
				for start := range int32(3) {
					columns = append(columns, m.With("begin_mask", 1).With("end_mask", 1).
						Op("StridedSlice", inner, m.ints(0, 3*start), m.ints(0, 3*start+3), m.ints(1, 1)))
				}
				return []value{gru(m, m.split(x, 3), columns, states[0])}
			})
		}},
	}
	for _, pass := range []string{"optimize-bodies", "fuse-bodies", "fuse-cells"} {
		t.Run(pass, func(t *testing.T) { fires(t, pass, layers...) })
	}
	holdsBack(t, "fuse-cells",
		example{"gates in another order", "Split _Elementwise", func(m *model) value {
			g := m.split(m.input(2, 12), 4)
			return lstm(m, []value{g[0], g[2], g[1], g[3]}, m.input(2, 3))[0]
		}},
		example{"a state that may broadcast", "Split _Elementwise", func(m *model) value { return lstm(m, m.split(m.input(2, 12), 4), m.input(-1, 3))[0] }})
}

// lowered turns f's loops into TensorFlow 1 frames.
func lowered(t require.TestingT, f *graph.Function) *graph.Function {
	for _, n := range f.Nodes() {
		if n.Is("While") {
			n.SetAttr("_lower_using_switch_merge", true)
		}
	}
	pipeline, err := passes.Default().Parse("lower-functional-ops")
	require.NoError(t, err)
	require.NoError(t, pipeline.Run(background, f, passes.Config{}))
	return f
}

func TestFusionInsideFrames(t *testing.T) {
	m := newModel(t)
	m.result(m.loop(m.int(3), []value{m.input(1, 4, 4, 2)}, func(m *model, _ value, vars []value) []value { return vars })...)
	f := lowered(t, m.build())
	// Weights from outside reach the frame through constant Enters.
	var next, enter *graph.Node
	for _, n := range f.Nodes() {
		if n.Is("NextIteration") && n.Output(0).DType() == tensor.Float32 {
			next = n
		} else if n.Is("Enter") {
			enter = n
		}
	}
	entered := func(dims ...int) value {
		attrs := opmeta.Attrs{"frame_name": enter.Attr("frame_name"), "is_constant": opmeta.Value(true)}
		return f.Add("entered", "Enter", attrs, f.AddConst("weights", m.noise(-1, 1, dims...)).Output(0)).Output(0)
	}
	window := opmeta.Attrs{"strides": opmeta.Value([]int{1, 1, 1, 1}), "padding": opmeta.Value("SAME")}
	conv := f.Add("conv", "Conv2D", window, next.Input(0), entered(3, 3, 2, 2))
	next.SetInput(0, f.Add("tanh", "Tanh", nil, f.Add("bias", "BiasAdd", nil, conv.Output(0), entered(2)).Output(0)).Output(0))

	assert.Contains(t, outline(m.optimised(t, f)), "_Conv2D+Tanh")
	assert.Contains(t, outline(m.optimised(t, f, "sink-constants")), " Conv2D")
}
