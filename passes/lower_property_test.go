package passes_test

import (
	"flag"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

var nesting = flag.Int("nesting", 2, "how deep random programs nest their calls, branches and loops")

// randomProgram is a function of a variable and two int32 values, beside what it means in plain Go.
type randomProgram struct {
	function *graph.Function
	meaning  func(state *int32, a, b int32) int32
}

// programWriter appends random statements to one function. Each gives one more int32 value, and each
// that touches the variable waits for the one before, so the answer depends on the order of effects.
type programWriter struct {
	*rapid.T
	library  *graph.Library
	builder  graph.Builder
	variable graph.Output
	values   []graph.Output
	steps    []func(state *int32, values []int32) int32
	// last holds the last node that touched the variable, if there is one.
	last []*graph.Node
}

func newProgramWriter(t *rapid.T, library *graph.Library, name string) *programWriter {
	b := graph.NewBuilder(name, library)
	return &programWriter{
		T: t, library: library, builder: b,
		variable: b.Arg("state", tensor.Resource), values: []graph.Output{b.Arg("a", tensor.Int32), b.Arg("b", tensor.Int32)},
	}
}

// finish names the function after its place in the library, and adds it.
func (w *programWriter) finish(results ...graph.Output) *graph.Function {
	for i, result := range results {
		w.builder.Return("y"+strconv.Itoa(i), result)
	}
	if len(w.last) > 0 && w.chance("listed effect") { // A stateful node runs even if it is not listed.
		w.builder.Effect(w.last[0])
	}
	f, err := w.builder.Build()
	require.NoError(w, err)
	f.Name += strconv.Itoa(len(w.library.Names()))
	require.NoError(w, w.library.Add(f))
	return f
}

func (w *programWriter) chance(label string) bool { return rapid.Bool().Draw(w.T, label) }

func (w *programWriter) pick() int { return rapid.IntRange(0, len(w.values)-1).Draw(w.T, "value") }

func (w *programWriter) constant(x int32) graph.Output { return w.builder.Const(tensor.Scalar(x)) }

// ordered adds a node that touches the variable, and marks most such nodes for lowering.
func (w *programWriter) ordered(add func(graph.Builder) *graph.Node) *graph.Node {
	isMarked := rapid.IntRange(0, 4).Draw(w.T, "mark") < 4
	n := add(w.builder.After(w.last...).With(lowerMark, isMarked).With(inlineMark, isMarked))
	w.last = []*graph.Node{n}
	if n.NumOutputs() > 0 && w.chance("order by data") {
		w.last[0] = w.builder.Node("Identity", n.Output(n.NumOutputs()-1))
	}
	return n
}

func (w *programWriter) read() graph.Output {
	return w.ordered(func(b graph.Builder) *graph.Node {
		return b.With("dtype", tensor.Int32).Node("ReadVariableOp", w.variable)
	}).Output(0)
}

func (w *programWriter) assign(value graph.Output) {
	w.ordered(func(b graph.Builder) *graph.Node { return b.Node("AssignVariableOp", w.variable, value) })
}

func (w *programWriter) call(callee randomProgram, a, b graph.Output) graph.Output {
	return w.ordered(func(builder graph.Builder) *graph.Node { return builder.Call(callee.function, w.variable, a, b) }).Output(0)
}

func (w *programWriter) emit(value graph.Output, meaning func(state *int32, values []int32) int32) {
	w.values, w.steps = append(w.values, value), append(w.steps, meaning)
}

func floorMod(x, n int32) int32 { return (x%n + n) % n }

func (w *programWriter) statement(depth int) {
	kinds := []string{"constant", "arithmetic", "read", "write"}
	if depth > 0 {
		kinds = append([]string{"if", "case", "while", "call"}, kinds...)
	}
	i, j, b := w.pick(), w.pick(), w.builder
	x, y := w.values[i], w.values[j]
	inner := func() randomProgram { return drawProgram(w.T, w.library, depth-1) }
	switch rapid.SampledFrom(kinds).Draw(w.T, "statement") {
	case "constant":
		c := rapid.Int32Range(-3, 9).Draw(w.T, "constant")
		w.emit(w.constant(c), func(*int32, []int32) int32 { return c })
	case "arithmetic":
		w.emit(b.Op("Sub", b.Op("Mul", x, y), y), func(_ *int32, v []int32) int32 { return v[i]*v[j] - v[j] })
	case "read":
		w.emit(w.read(), func(state *int32, _ []int32) int32 { return *state })
	case "write":
		w.assign(b.Op("AddV2", b.Op("Mul", w.read(), w.constant(31)), x))
		w.emit(y, func(state *int32, v []int32) int32 {
			*state = *state*31 + v[i]
			return v[j]
		})
	case "call":
		callee := inner()
		w.emit(w.call(callee, x, y), func(state *int32, v []int32) int32 { return callee.meaning(state, v[i], v[j]) })
	case "if":
		sides, odd := []randomProgram{inner(), inner()}, b.Op("FloorMod", x, w.constant(2))
		n := w.ordered(func(b graph.Builder) *graph.Node {
			return b.If(odd, sides[1].function, sides[0].function, w.variable, x, y)
		})
		w.emit(n.Output(0), func(state *int32, v []int32) int32 { return sides[floorMod(v[i], 2)].meaning(state, v[i], v[j]) })
	case "case":
		sides, index := []randomProgram{inner(), inner()}, b.Op("FloorMod", x, w.constant(3))
		branches := []*graph.Function{sides[0].function, sides[1].function}
		n := w.ordered(func(b graph.Builder) *graph.Node { return b.Case(index, branches, w.variable, x, y) })
		w.emit(n.Output(0), func(state *int32, v []int32) int32 {
			return sides[min(floorMod(v[i], 3), 1)].meaning(state, v[i], v[j])
		})
	case "while":
		w.loop(i, j, drawProgram(w.T, w.library, 0), inner())
	}
}

// loop counts down from value i modulo 4. Each test of the counter also runs probe, and each trip runs step.
func (w *programWriter) loop(i, j int, probe, step randomProgram) {
	cond := newProgramWriter(w.T, w.library, "Cond")
	cond.call(probe, cond.values[0], cond.values[1])
	condition := cond.finish(cond.values[0])

	body := newProgramWriter(w.T, w.library, "Body")
	trip := body.finish(body.variable, body.builder.Op("Sub", body.values[0], body.constant(1)), body.call(step, body.values[0], body.values[1]))

	trips := w.builder.Op("FloorMod", w.values[i], w.constant(4))
	n := w.ordered(func(b graph.Builder) *graph.Node { return b.While(condition, trip, w.variable, trips, w.values[j]) })
	w.emit(n.Output(2), func(state *int32, v []int32) int32 {
		for counter, value := floorMod(v[i], 4), v[j]; ; counter-- {
			if probe.meaning(state, counter, value); counter == 0 {
				return value
			}
			value = step.meaning(state, counter, value)
		}
	})
}

func drawProgram(t *rapid.T, library *graph.Library, depth int) randomProgram {
	w := newProgramWriter(t, library, "F")
	for range rapid.IntRange(min(depth, 2), 3).Draw(t, "statements") {
		w.statement(depth)
	}
	result := w.pick()
	return randomProgram{w.finish(w.values[result]), func(state *int32, a, b int32) int32 {
		values := []int32{a, b}
		for _, step := range w.steps {
			values = append(values, step(state, values))
		}
		return values[result]
	}}
}

// mainOf returns a function that sets the variable to a, runs the program, and returns its result and the variable.
func mainOf(t *rapid.T, library *graph.Library, program randomProgram) *graph.Function {
	b := graph.NewBuilder("Main", library)
	w := &programWriter{T: t, library: library, builder: b, values: []graph.Output{b.Arg("a", tensor.Int32), b.Arg("b", tensor.Int32)}}
	w.variable = b.With("dtype", tensor.Int32).With("shape", tensor.Shape{}).With("shared_name", "state").Op("VarHandleOp")
	w.assign(w.values[0])
	return w.finish(w.call(program, w.values[0], w.values[1]), w.read())
}

func TestRandomProgramsMeanTheSameHoweverTheyRun(t *testing.T) {
	const lower, lowerAll = "lower-functional-ops", "lower-functional-ops{inline-calls=true}"
	ways := map[string][]kfrt.Option{
		"functional":              {kfrt.WithoutOptimization()},
		"optimised":               nil,
		"lowered":                 {kfrt.WithoutOptimization(), kfrt.WithPasses(lower)},
		"lowered, then inlined":   {kfrt.WithoutOptimization(), kfrt.WithPasses(lower + ",inline," + lowerAll)},
		"lowered and optimised":   {kfrt.WithPasses(lowerAll)},
		"optimised, then lowered": {kfrt.WithPasses("optimize," + lower)},
	}
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
		defer func() { require.NoError(t, seed.Set("0")) }()
	}
	rapid.Check(t, func(t *rapid.T) {
		library := graph.NewLibrary(nil, graph.Limits{})
		program := drawProgram(t, library, rapid.IntRange(1, *nesting).Draw(t, "depth"))
		main := mainOf(t, library, program)
		threads, inputs := rapid.IntRange(1, 2).Draw(t, "threads"), rapid.SliceOfN(rapid.Int32Range(-9, 9), 4, 4).Draw(t, "inputs")
		for _, way := range slices.Sorted(maps.Keys(ways)) {
			runtime, err := kfrt.NewRuntime(append(ways[way], kfrt.WithThreads(threads))...)
			require.NoError(t, err)
			defer runtime.Close()
			require.NoError(t, runtime.CreateFunctionFromIR(main))
			for pair := range slices.Chunk(inputs, 2) {
				state := pair[0]
				want := program.meaning(&state, pair[0], pair[1])
				got, err := runtime.CallFunction(t.Context(), main.Name, tensor.Scalar(pair[0]), tensor.Scalar(pair[1]))
				require.NoError(t, err, way)
				require.Equal(t, []any{want, state}, []any{got[0].At(0), got[1].At(0)}, way)
			}
		}
	})
}
