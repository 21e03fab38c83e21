package passes_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func applying(op string) func(*model, []value) []value {
	return func(m *model, args []value) []value { return []value{m.Op(op, args[0])} }
}

func TestInline(t *testing.T) {
	fires(t, "inline", example{"nested calls", "Cos", func(m *model) value {
		x := m.input(3)
		inner := m.function("Inner", []value{x}, applying("Cos"))
		outer := m.function("Outer", []value{x}, func(m *model, args []value) []value { return m.Call(inner, args...).Outputs() })
		return m.Call(outer, x).Output(0)
	}})
}

func TestInlineKeepsRecursiveCalls(t *testing.T) {
	m := newModel(t)
	x := m.input(3)
	forever := m.function("Forever", []value{x}, applying("Cos"))
	forever.Node("Cos").Rewrite("StatefulPartitionedCall",
		opmeta.Attrs{"f": opmeta.Value(opmeta.Func{Name: "Forever"}), "Tout": opmeta.Value(forever.RetTypes())}, forever.Args[0].Output(0))
	m.result(m.Call(forever, x).Output(0))
	assert.Equal(t, "StatefulPartitionedCall", outline(m.optimised(t, m.build())))
}

func TestInlineRefusesExponentialGrowth(t *testing.T) {
	m := newModel(t)
	x := m.input(3)
	callee := m.function("Level0", []value{x}, applying("Cos"))
	for level := 1; level < 80; level++ {
		callee = m.function("Level"+strconv.Itoa(level), []value{x}, func(m *model, args []value) []value {
			return m.Call(callee, m.Call(callee, args...).Output(0)).Outputs()
		})
	}
	m.result(m.Call(callee, x).Output(0))
	assert.ErrorIs(t, runText(t, passes.Default(), "inline", m.build(), passes.Config{}), status.ResourceExhausted)
}

func TestRemoveIdentities(t *testing.T) {
	fires(t, "remove-identities",
		example{"chains and idle control edges", "Cos", func(m *model) value {
			x := m.input(3)
			idle := m.After(x.Node, m.float(1).Node).Node("NoOp")
			return m.After(idle).Op("Identity", m.Op("Cos", m.Op("IdentityN", m.Op("StopGradient", x), x)))
		}},
		example{"order survives", "AssignVariableOp ReadVariableOp VarHandleOp", func(m *model) value {
			v := m.variable("v", m.noise(0, 1, 3))
			read := m.read(m.Op("Identity", v))
			read.Node.AddControlInputs(m.After(m.Node("AssignVariableOp", v, m.input(3))).Node("NoOp"))
			return read
		}})
	holdsBack(t, "remove-identities", example{"a barrier between effects", "AssignVariableOp IdentityN ReadVariableOp VarHandleOp", func(m *model) value {
		v := m.variable("v", m.noise(0, 1, 3))
		barrier := m.Node("IdentityN", m.input(3), m.read(v))
		m.Effect(m.Node("AssignVariableOp", v, barrier.Output(0)))
		return barrier.Output(1)
	}})
}

func (m *model) reference(name string, first *tensor.Tensor) value {
	m.variables[name] = first
	return m.Named(name).With("dtype", first.DType()).With("shape", first.Shape()).Op("VariableV2")
}

func TestFreezeVariables(t *testing.T) {
	fires(t, "freeze-variables",
		example{"read", "_MatMul", func(m *model) value {
			return m.Op("MatMul", m.input(-2, 3), m.read(m.variable("w", m.noise(0, 1, 3, 4))))
		}},
		example{"gather", "GatherV2", func(m *model) value {
			return m.With("dtype", tensor.Float32).Op("ResourceGather", m.variable("w", m.noise(0, 1, 3, 4)), m.scalarInput(tensor.Scalar[int32](2)))
		}},
		example{"reference", "Mul", func(m *model) value { return m.mul(m.input(3), m.Op("Identity", m.reference("w", m.noise(0, 1, 3)))) }},
		example{"in a loop", "StatelessWhile{AddV2 _MatMul}{Less}", func(m *model) value {
			return m.loop(m.int(3), []value{m.input(2, 3), m.variable("w", m.noise(0, 1, 3, 3))}, func(m *model, _ value, vars []value) []value {
				return []value{m.Op("MatMul", vars[0], m.read(vars[1])), vars[1]}
			})[0]
		}},
		example{"behind a Switch", "2*Identity Merge Switch VarHandleOp", func(m *model) value {
			handles := m.Node("Switch", m.variable("w", m.noise(0, 1, 3)), m.scalarInput(tensor.Scalar(true)))
			return m.Op("Merge", m.read(handles.Output(0)), m.Op("Neg", m.read(handles.Output(1))))
		}})
}

func TestWrittenVariablesFollowsHandles(t *testing.T) {
	m := newModel(t)
	x, yes := m.input(3), m.scalarInput(tensor.Scalar(true))
	handle := func(name string) value { return m.variable(name, m.noise(0, 1, 3)) }
	like := []value{handle("unused"), x}
	reader := m.function("Reader", like, func(m *model, args []value) []value { return []value{m.read(args[0])} })
	writer := m.function("Writer", like, func(m *model, args []value) []value {
		m.Effect(m.Node("AssignAddVariableOp", args[0], args[1]))
		return args[1:]
	})
	relay := m.function("Relay", like, func(_ *model, args []value) []value { return args[:1] })
	owner := m.function("Owner", nil, func(m *model, _ []value) []value {
		return m.Call(writer, m.variable("named in a callee", m.noise(0, 1, 3)), m.weights(3)).Outputs()
	})

	m.Call(owner)
	m.If(yes, reader, reader, handle("read in branches"), x)
	m.If(yes, reader, writer, m.Op("Identity", handle("written in a branch")), x)
	m.Call(writer, m.Call(relay, handle("returned and written"), x).Output(0), x)
	m.loop(m.int(2), []value{handle("moved"), handle("moved too"), handle("passed on")}, func(_ *model, _ value, vars []value) []value {
		return []value{vars[1], vars[0], vars[2]}
	})
	m.Op("Assign", m.reference("assigned", m.noise(0, 1, 3)), m.Op("Neg", m.reference("dereferenced", m.noise(0, 1, 3))))
	m.result(handle("fetched"))

	want := map[fallback.ResourceName]bool{}
	for _, name := range []string{"named in a callee", "written in a branch", "returned and written", "moved", "moved too", "assigned", "fetched"} {
		want[fallback.ResourceName{Name: name}] = true
	}
	assert.Equal(t, want, passes.WrittenVariables(m.build()))
}

func TestFolding(t *testing.T) {
	fires(t, "fold-shapes",
		example{"several outputs", "Mul", func(m *model) value {
			halves := m.With("num_split", 2).Node("Split", m.int(0), m.Op("Cos", m.weights(6)))
			return m.mul(m.input(3), m.add(halves.Output(0), halves.Output(1)))
		}},
		example{"a known size among unknown ones", "", func(m *model) value {
			return m.size(m.Op("Transpose", m.Op("Cos", m.input(-2, 5)), m.ints(1, 0)), 0)
		}},
		example{"zeros", "", func(m *model) value { return m.Op("ZerosLike", m.Op("Cos", m.input(2, 5))) }})
	holdsBack(t, "fold-shapes",
		example{"an op that fails", "FloorDiv", func(m *model) value { return m.Op("FloorDiv", m.int(1), m.int(0)) }},
		example{"a huge Fill fails", "Fill", func(m *model) value { return m.Op("Fill", m.ints(1<<20, 1<<20), m.float(1)) }},
		example{"a large Fill", "Fill", func(m *model) value { return m.Op("Fill", m.ints(1100, 1000), m.Const(tensor.Scalar[int32](1))) }},
		example{"a product of sizes that wraps", "Mul Shape", func(m *model) value { return m.mul(m.Op("Shape", m.input(-4)), m.int(1<<30)) }})
}

func TestFoldingSharesWeightsAndKeepsToItsLimit(t *testing.T) {
	m := newModel(t)
	weights := m.noise(0, 1, 40, 50)
	m.result(m.Op("Reshape", m.Const(weights), m.ints(-1)), m.Op("Fill", m.ints(300), m.float(1)), m.Op("Fill", m.ints(300), m.float(2)))
	f := m.build()
	config := passes.Config{Environment: newEnvironment(t), Limits: passes.Limits{FoldedBytes: 2000}}
	require.NoError(t, runText(t, passes.Default(), "fold-constants", f, config))
	flat := f.Rets[0].Input(0).Constant()
	assert.Same(t, &tensor.Flat[float32](weights)[0], &tensor.Flat[float32](flat)[0])
	assert.Zero(t, flat.References(), "a constant must be a plain tensor")
	assert.Equal(t, "Fill", outline(f))
}

func TestSpecializeFoldsForOneShape(t *testing.T) {
	m := newModel(t)
	x := m.input(-2, -3)
	m.result(m.Named("kept").Op("Reshape", x, m.Op("Pack", m.size(x, 1), m.Op("Sub", m.size(x, 1), m.int(1)))))
	f := m.optimised(t, m.build())
	config := passes.Config{Environment: newEnvironment(t), ArgShapes: []tensor.PartialShape{tensor.Partial(2, 3)}, Verify: true}
	require.NoError(t, runText(t, passes.Default(), "specialize", f, config))
	assert.Equal(t, "Reshape", outline(f))
	assert.Equal(t, []int32{3, 2}, tensor.Flat[int32](f.Node("kept").Input(1).Constant()))
}

func TestFoldSwitches(t *testing.T) {
	cond := func(m *model, predicate, x value) *graph.Node {
		sides := m.Node("Switch", x, predicate)
		return m.Node("Merge", m.Op("Sin", sides.Output(0)), m.Op("Cos", sides.Output(1)))
	}
	fires(t, "fold-switches",
		example{"false", "Sin", func(m *model) value { return cond(m, m.Const(tensor.Scalar(false)), m.input(3)).Output(0) }},
		example{"the index of the live input", "", func(m *model) value { return cond(m, m.Const(tensor.Scalar(true)), m.weights(3)).Output(1) }},
		example{"inside one that stays", "Cos 2*Identity Merge 2*Switch", func(m *model) value {
			open := m.scalarInput(tensor.Scalar(false))
			sides := m.Node("Switch", m.input(3), open)
			inner := cond(m, m.Node("Switch", m.Const(tensor.Scalar(true)), open).Output(1), sides.Output(1))
			return m.Op("Merge", sides.Output(0), inner.Output(0))
		}})
	holdsBack(t, "fold-switches", example{"a dead result fails", "Switch", func(m *model) value {
		return m.Op("Switch", m.input(3), m.Const(tensor.Scalar(true)))
	}})
}

func TestMergeDuplicates(t *testing.T) {
	fires(t, "merge-duplicates", example{"equal constants and attributes", "Atan2 Cumsum", func(m *model) value {
		x := m.input(3)
		return m.Op("Atan2", m.Op("Cumsum", x, m.int(0)), m.Op("Cumsum", x, m.int(0)))
	}})
	holdsBack(t, "merge-duplicates", example{"other attributes", "Atan2 2*Cumsum", func(m *model) value {
		x, axis := m.input(3), m.int(0)
		return m.Op("Atan2", m.Op("Cumsum", x, axis), m.With("reverse", true).Op("Cumsum", x, axis))
	}})
}

func TestSimplifyOps(t *testing.T) {
	fires(t, "simplify-ops",
		example{"there and back", "", func(m *model) value {
			x := m.input(-2, -3, 4)
			return m.Op("Reshape", m.Op("Reshape", x, m.ints(-1, 4)), m.Op("Shape", x))
		}},
		example{"a flatten needs no arithmetic", "Reshape", func(m *model) value {
			x := m.input(-2, 3, 4)
			return m.Op("Reshape", x, m.Op("Pack", m.size(x, 0), m.int(12)))
		}},
		example{"two transposes", "Transpose", func(m *model) value {
			return m.Op("Transpose", m.Op("Transpose", m.input(2, 3, 4), m.ints(1, 2, 0)), m.ints(0, 2, 1))
		}},
		example{"a transpose that moves nothing", "Reshape", func(m *model) value { return m.Op("Transpose", m.input(-2, 1, 4), m.ints(1, 0, 2)) }},
		example{"a transposed operand", "BatchMatMulV2", func(m *model) value {
			return m.Op("BatchMatMulV2", m.input(2, 3, 4), m.Op("Transpose", m.input(2, 5, 4), m.ints(0, 2, 1)))
		}},
		example{"idle ops", "", func(m *model) value {
			x := m.With("shape", tensor.Partial(-1, 3)).Op("EnsureShape", m.With("DstT", tensor.Float32).Op("Cast", m.input(-2, 3)))
			return m.Op("Pad", m.Op("Tile", m.mul(m.Op("OnesLike", x), x), m.ints(1, 1)), m.pairs(0, 0, 0, 0))
		}})
	holdsBack(t, "simplify-ops",
		example{"ones that broadcast", "Mul", func(m *model) value { return m.mul(m.input(-1), m.Const(tensor.Vector[float32](1, 1))) }},
		example{"a reshape that fails", "2*Reshape", func(m *model) value {
			return m.Op("Reshape", m.Op("Reshape", m.input(-5), m.ints(2, 2)), m.ints(-1))
		}},
		example{"a check that fails", "EnsureShape", func(m *model) value { return m.With("shape", tensor.Partial(3)).Op("EnsureShape", m.input(-2)) }})
}

func BenchmarkScheduleOnALongChain(b *testing.B) {
	m := newModel(b)
	x := m.input(-1, 8)
	for range 5000 {
		x = m.Op("Identity", m.Op("Relu", m.Op("BiasAdd", m.Op("MatMul", x, m.weights(8, 8)), m.weights(8))))
	}
	m.result(x)
	f := m.build()
	config := passes.Config{Environment: newEnvironment(b), ArgShapes: m.shapes}
	for b.Loop() {
		require.NoError(b, passes.Default().Scheduled().Run(b.Context(), f.Clone(), config))
	}
}
