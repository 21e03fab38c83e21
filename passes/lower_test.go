package passes_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	lowerMark  = "_lower_using_switch_merge"
	inlineMark = "_lower_as_multi_device_function"
)

// flowFunction builds a function of one int32, x, whose result is output 0 of the node that write makes.
func flowFunction(t *testing.T, name string, write func(b graph.Builder, x graph.Output) *graph.Node) *graph.Function {
	t.Helper()
	b := graph.NewBuilder(name, nil)
	b.Return("y", write(b.Named("n"), b.Arg("x", tensor.Int32)).Output(0))
	f, err := b.Build()
	require.NoError(t, err)
	return f
}

func flowLeaf(t *testing.T) *graph.Function {
	return flowFunction(t, "Leaf", func(b graph.Builder, x graph.Output) *graph.Node { return b.Node("Identity", x) })
}

// flowAround returns a function whose node n, which has the mark, runs inner.
func flowAround(t *testing.T, op, mark string, inner *graph.Function) *graph.Function {
	return flowFunction(t, op+"Of"+inner.Name, func(b graph.Builder, x graph.Output) *graph.Node {
		var n *graph.Node
		switch b = b.With(mark, true); op {
		case "If", "StatelessIf":
			n = b.If(x, inner, inner, x)
		case "Case", "StatelessCase":
			n = b.Case(x, []*graph.Function{inner, inner, inner}, x)
		case "While", "StatelessWhile":
			n = b.While(inner, inner, x)
		default:
			n = b.Call(inner, x)
		}
		n.Rewrite(op, n.Attrs(), n.Inputs()...)
		return n
	})
}

// lowerWith runs the pass, and counts the ops that are left.
func lowerWith(t *testing.T, options string, f *graph.Function) map[string]int {
	t.Helper()
	pipeline, err := passes.Default().Parse("lower-functional-ops" + options)
	require.NoError(t, err)
	require.NoError(t, pipeline.Run(t.Context(), f, passes.Config{Verify: true}))
	return flowOps(f)
}

func flowOps(f *graph.Function) map[string]int {
	ops := map[string]int{}
	for _, n := range f.Nodes() {
		ops[n.Op()]++
	}
	return ops
}

func TestLowerMarkedControlFlow(t *testing.T) {
	for op, made := range map[string][]string{
		"If": {"Switch", "Merge"}, "Case": {"_SwitchN", "Merge"},
		"While": {"Enter", "Merge", "LoopCond", "Switch", "NextIteration", "Exit"},
	} {
		for _, op := range []string{op, "Stateless" + op} {
			ops := lowerWith(t, "", flowAround(t, op, lowerMark, flowLeaf(t)))
			require.NotContains(t, ops, op)
			require.NotContains(t, ops, "Leaf", "the calls that lowering makes are inlined")
			require.Subset(t, slices.Collect(maps.Keys(ops)), made)

			require.Contains(t, lowerWith(t, "", flowAround(t, op, "_other", flowLeaf(t))), op)
		}
	}
}

func TestLowerNestedControlFlow(t *testing.T) {
	f := flowLeaf(t)
	for _, op := range []string{"While", "Case", "If", "While"} {
		f = flowAround(t, op, lowerMark, f)
	}
	require.Equal(t, 1+2*2*3, lowerWith(t, "", f)["LoopCond"])
	for _, n := range f.Nodes() {
		require.Empty(t, n.Functions())
	}
}

func TestLowerInsideFunctionsThatStayCalls(t *testing.T) {
	inner := flowAround(t, "While", lowerMark, flowLeaf(t))
	f := flowAround(t, "PartitionedCall", "_other", inner)
	original := f.Library()
	require.Contains(t, lowerWith(t, "", f), "PartitionedCall")
	for library, op := range map[*graph.Library]string{f.Library(): "LoopCond", original: "While"} {
		callee, err := library.Function(inner.Name)
		require.NoError(t, err)
		require.Contains(t, flowOps(callee), op)
	}
}

func TestLowerInlinesCallsOnRequest(t *testing.T) {
	const call = "StatefulPartitionedCall"
	require.Contains(t, lowerWith(t, "", flowAround(t, call, "_other", flowLeaf(t))), call)
	require.NotContains(t, lowerWith(t, "", flowAround(t, call, inlineMark, flowLeaf(t))), call)
	require.NotContains(t, lowerWith(t, "{inline-calls=true}", flowAround(t, call, "_other", flowLeaf(t))), call)

	opaque := flowLeaf(t)
	opaque.Attrs = opmeta.Attrs{"_noinline": opmeta.Value(true)}
	require.Contains(t, lowerWith(t, "{inline-calls=true}", flowAround(t, call, inlineMark, opaque)), call)
	require.NotContains(t, lowerWith(t, "", flowAround(t, "If", lowerMark, opaque)), "Leaf")
}

func TestLowerStopsAtRecursion(t *testing.T) {
	f := flowAround(t, "If", lowerMark, flowLeaf(t))
	f.Name = "Leaf"
	require.NoError(t, f.Library().Add(f))
	ops := lowerWith(t, "{inline-calls=true}", f)
	require.Equal(t, 2, ops["Leaf"])
	require.NotContains(t, ops, "If")
}

func TestLowerLeavesNodesForCompilers(t *testing.T) {
	for _, attr := range []string{"_tpu_replicate", "_xla_compile_id"} {
		for op, mark := range map[string]string{"If": lowerMark, "Case": lowerMark, "While": lowerMark, "PartitionedCall": inlineMark} {
			f := flowAround(t, op, mark, flowLeaf(t))
			f.Node("n").SetAttr(attr, "cluster")
			before := f.String()
			lowerWith(t, "{inline-calls=true}", f)
			require.Equal(t, before, f.String())
		}
	}
}

func TestLowerKeepsTheNodesName(t *testing.T) {
	for op, mark := range map[string]string{"If": lowerMark, "Case": lowerMark, "While": lowerMark, "PartitionedCall": inlineMark} {
		f := flowAround(t, op, mark, flowLeaf(t))
		f.Add("later", "NoOp", nil).AddControlInputs(f.Node("n"))
		def, err := f.GraphDef()
		require.NoError(t, err)
		bare, err := graph.Import(def, nil)
		require.NoError(t, err)

		lowerWith(t, "", f)
		require.Equal(t, "NoOp", f.Node("n").Op())
		require.Equal(t, []*graph.Node{f.Node("n")}, f.Node("later").ControlInputs())

		lowerWith(t, "", &graph.Function{Graph: bare})
		require.Equal(t, "IdentityN", bare.Node("n").Op())
		_, err = bare.Prune("fetch", []string{"x"}, []string{"n:0"}, nil)
		require.NoError(t, err)
	}
}

func TestLowerKeepsSideEffectsInOrder(t *testing.T) {
	check := func(b graph.Builder, name string) *graph.Node {
		yes := b.Named("yes").Const(tensor.Scalar(true))
		return b.Named(name).Node("Assert", yes, yes)
	}
	inner := flowFunction(t, "Checked", func(b graph.Builder, x graph.Output) *graph.Node {
		b.Effect(check(b, "inside"))
		return x.Node
	})
	for op, mark := range map[string]string{"If": lowerMark, "Case": lowerMark, "While": lowerMark, "PartitionedCall": inlineMark} {
		f := flowAround(t, op, mark, inner)
		f.Node("n").AddControlInputs(f.Add("before", "NoOp", nil))
		f.Add("after", "NoOp", nil).AddControlInputs(f.Node("n"))
		lowerWith(t, "", f)

		upstream := func(name string) *graph.Function {
			part := f.Clone()
			part.RemoveUnneeded(func(n *graph.Node) bool { return n.Name() == name })
			return part
		}
		require.Positive(t, flowOps(f)["Assert"])
		require.Equal(t, flowOps(f)["Assert"], flowOps(upstream("after"))["Assert"], op)
		for _, n := range f.Nodes() {
			if n.Is("Assert") {
				require.NotNil(t, upstream(n.Name()).Node("before"), op)
			}
		}
	}
}

func TestLowerCanKeepControlFlowFunctional(t *testing.T) {
	for _, options := range []string{"{executor=single-threaded}", "{executor=tfrt}", "{control-flow=false}"} {
		f := flowAround(t, "PartitionedCall", inlineMark, flowAround(t, "While", lowerMark, flowLeaf(t)))
		ops := lowerWith(t, options, f)
		require.Contains(t, ops, "While")
		require.NotContains(t, ops, "PartitionedCall")
	}
	require.True(t, strings.HasPrefix(passes.Default().Scheduled().String(), "lower-functional-ops{executor=tfrt},"))
}

func TestLowerRefusals(t *testing.T) {
	run := func(phase passes.Phase, pipeline string, limits passes.Limits) error {
		registry := passes.NewRegistry(passes.Default())
		require.NoError(t, registry.Register(passes.Pass{Name: "drop-library", Run: func(_ *passes.Context, f *graph.Function) error {
			f.SetLibrary(nil)
			return nil
		}}))
		require.NoError(t, registry.Schedule(phase, 0, pipeline))
		return registry.Scheduled().Run(t.Context(), flowAround(t, "While", lowerMark, flowLeaf(t)), passes.Config{Limits: limits})
	}
	err := run(passes.PostPartitioning, "lower-functional-ops", passes.Limits{})
	require.ErrorIs(t, err, status.Internal)
	require.ErrorContains(t, err, "before partitioning")

	err = run(passes.PrePlacement, "drop-library", passes.Limits{})
	require.ErrorIs(t, err, status.Internal)
	require.ErrorContains(t, err, "without a function library")

	require.ErrorIs(t, run(passes.PrePlacement, "lower-functional-ops{executor=gpu}", passes.Limits{}), status.InvalidArgument)
	require.ErrorIs(t, run(passes.PrePlacement, "lower-functional-ops", passes.Limits{InlinedNodes: 5}), status.ResourceExhausted)
}

func TestLowerPropagatesOnlyTPUDevices(t *testing.T) {
	const tpu = "/job:worker/replica:0/task:0/device:TPU:1"
	for device, want := range map[string]string{tpu: tpu, "/device:GPU:0": "", "/device:TPU_SYSTEM:0": ""} {
		f := flowAround(t, "While", lowerMark, flowAround(t, "If", lowerMark, flowLeaf(t)))
		f.Node("n").Device = device
		lowerWith(t, "", f)
		for _, n := range f.Nodes() {
			if n.Is("Identity", "IdentityN", "Enter", "Exit", "Switch", "Merge", "NextIteration") {
				require.Equal(t, want, n.Device, n.Name())
			} else if n.Name() != "n" {
				require.Empty(t, n.Device, n.Name())
			}
		}
	}
}

func TestLowerTakesTypesFromTheNodeWhenItsInputsHaveUnknownOps(t *testing.T) {
	for _, op := range []string{"If", "Case", "While"} {
		f := flowAround(t, op, lowerMark, flowLeaf(t))
		f.Args[0].Output(0).ReplaceUses(f.Add("source", "Mystery", nil).Output(0))
		lowerWith(t, "", f)
		require.NotContains(t, f.String(), tensor.Invalid.String())
	}
}

func TestLowerALoopWithNoVariables(t *testing.T) {
	build := func(name string, write func(b graph.Builder)) *graph.Function {
		b := graph.NewBuilder(name, nil)
		write(b)
		f, err := b.Build()
		require.NoError(t, err)
		return f
	}
	counter := func(b graph.Builder) graph.Output {
		return b.With("dtype", tensor.Int32).With("shape", tensor.Shape{}).With("shared_name", "counter").Op("VarHandleOp")
	}
	read := func(b graph.Builder) graph.Output {
		return b.With("dtype", tensor.Int32).Op("ReadVariableOp", counter(b))
	}
	cond := build("Cond", func(b graph.Builder) { b.Return("y", b.Op("Less", read(b), b.Const(tensor.Scalar[int32](10)))) })
	body := build("Body", func(b graph.Builder) { b.Node("AssignAddVariableOp", counter(b), b.Const(tensor.Scalar[int32](3))) })
	f := build("Main", func(b graph.Builder) {
		reset := b.Node("AssignVariableOp", counter(b), b.Const(tensor.Scalar[int32](0)))
		b.Return("y", read(b.After(b.After(reset).With(lowerMark, true).While(cond, body))))
	})
	require.NotContains(t, lowerWith(t, "", f), "While")

	runtime, err := kfrt.NewRuntime()
	require.NoError(t, err)
	defer runtime.Close()
	require.NoError(t, runtime.CreateFunctionFromIR(f))
	results, err := runtime.CallFunction(t.Context(), "Main")
	require.NoError(t, err)
	require.EqualValues(t, 12, results[0].At(0))
}
