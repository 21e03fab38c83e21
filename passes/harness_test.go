package passes_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	_ "github.com/kfrt/kfrt/kernels"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/tensor"
)

type value = graph.Output

var background = context.Background()

// model is a function under test, with the arguments to call it on.
type model struct {
	graph.Builder
	t         require.TestingT
	library   *graph.Library
	random    *rand.Rand
	arguments []*tensor.Tensor
	shapes    []tensor.PartialShape
	variables map[string]*tensor.Tensor
	results   int
	// stress is nil for ordinary values and sizes.
	stress *stress
}

func newModel(t require.TestingT) *model {
	library := graph.NewLibrary(nil, graph.Limits{})
	return &model{
		Builder: graph.NewBuilder("Main", library), t: t, library: library,
		random: rand.New(rand.NewPCG(1, 2)), variables: map[string]*tensor.Tensor{},
	}
}

func (m *model) noise(low, high float32, dims ...int) *tensor.Tensor {
	t, err := tensor.New(tensor.Float32, dims...)
	require.NoError(m.t, err)
	for i := range t.Len() {
		tensor.Flat[float32](t)[i] = low + (high-low)*m.random.Float32()
	}
	return t
}

// input adds an argument. A negative size is one that the passes are not told.
func (m *model) input(dims ...int) value {
	actual, told := slices.Clone(dims), slices.Clone(dims)
	for i, size := range dims {
		actual[i], told[i] = max(size, -size), max(size, -1)
		if m.stress != nil && i < len(dims)-1 {
			actual[i], told[i] = m.stress.resize(actual[i], told[i])
		}
	}
	return m.argument(m.stress.spoilInput(m.noise(-3, 3, actual...)), tensor.Partial(told...))
}

func (m *model) argument(t *tensor.Tensor, shape tensor.PartialShape) value {
	m.arguments, m.shapes = append(m.arguments, t), append(m.shapes, shape)
	return m.Arg("x"+strconv.Itoa(len(m.arguments)), t.DType())
}

func (m *model) scalarInput(t *tensor.Tensor) value { return m.argument(t, tensor.Partial()) }

func (m *model) weights(dims ...int) value {
	return m.Const(m.stress.spoilWeights(m.noise(-0.5, 0.5, dims...)))
}

func (m *model) positive(dims ...int) value { return m.Const(m.noise(0.5, 1.5, dims...)) }

func (m *model) float(x float32) value { return m.Const(tensor.Scalar(x)) }

func (m *model) int(x int32) value { return m.Const(tensor.Scalar(x)) }

func (m *model) ints(xs ...int32) value { return m.Const(tensor.Vector(xs...)) }

func (m *model) pairs(xs ...int32) value {
	t, err := tensor.FromSlice(xs, len(xs)/2, 2)
	require.NoError(m.t, err)
	return m.Const(t)
}

// variable returns the handle of a variable that starts with a value.
func (m *model) variable(name string, first *tensor.Tensor) value {
	m.variables[name] = first
	return m.With("dtype", first.DType()).With("shape", first.Shape()).With("shared_name", name).Op("VarHandleOp")
}

func (m *model) read(handle value) value {
	return m.With("dtype", tensor.Float32).Op("ReadVariableOp", handle)
}

func (m *model) add(a, b value) value { return m.Op("AddV2", a, b) }

func (m *model) mul(a, b value) value { return m.Op("Mul", a, b) }

func (m *model) size(x value, axis int32) value {
	return m.With("shrink_axis_mask", 1).Op("StridedSlice", m.Op("Shape", x), m.ints(axis), m.ints(axis+1), m.ints(1))
}

func (m *model) result(values ...value) {
	for _, v := range values {
		m.results++
		m.Return("y"+strconv.Itoa(m.results), v)
	}
}

func (m *model) build() *graph.Function {
	f, err := m.Build()
	require.NoError(m.t, err)
	return f
}

// function builds a branch, a loop body or a callee that takes values like these.
func (m *model) function(name string, like []value, write func(m *model, args []value) []value) *graph.Function {
	inner := *m
	inner.Builder, inner.results = graph.NewBuilder(name, m.library), 0
	args := make([]value, len(like))
	for i, v := range like {
		args[i] = inner.Arg("a"+strconv.Itoa(i), v.DType())
	}
	inner.result(write(&inner, args)...)
	return inner.build()
}

// loop runs body while a counter, its first argument, is below trips. It returns the other variables.
func (m *model) loop(trips value, first []value, body func(m *model, i value, vars []value) []value) []value {
	all, name := append([]value{m.int(0), trips}, first...), strconv.Itoa(m.random.Int())
	condition := m.function("Cond"+name, all, func(m *model, args []value) []value { return []value{m.Op("Less", args[0], args[1])} })
	step := m.function("Body"+name, all, func(m *model, args []value) []value {
		return append([]value{m.add(args[0], m.int(1)), args[1]}, body(m, args[0], args[2:])...)
	})
	return m.While(condition, step, all...).Outputs()[2:]
}

type testingT interface {
	require.TestingT
	Cleanup(func())
}

func newEnvironment(t testingT) *fallback.Environment {
	host, err := hostctx.New(hostctx.Options{Threads: 1})
	require.NoError(t, err)
	t.Cleanup(func() { host.Close() })
	return &fallback.Environment{Host: host}
}

// config gives the passes all that the engine would.
func (m *model) config(t testingT, f *graph.Function) passes.Config {
	written := passes.WrittenVariables(f)
	frozen := func(name fallback.ResourceName) *tensor.Tensor {
		if written[name] {
			return nil
		}
		return m.variables[name.Name]
	}
	return passes.Config{Environment: newEnvironment(t), Frozen: frozen, ArgShapes: m.shapes, Verify: true}
}

// call runs f on the model's arguments, with the variables as they start.
func (m *model) call(t testingT, f *graph.Function) ([]*tensor.Tensor, error) {
	env := newEnvironment(t)
	for name, first := range m.variables {
		variable, err := env.Resources.Variable(fallback.ResourceName{Name: name})
		require.NoError(t, err)
		variable.Assign(first.Clone())
	}
	runs := executor.New(env, executor.Options{})
	program, err := runs.Compile(f.Clone())
	if err != nil {
		return nil, err
	}
	results := make([]*tensor.Tensor, len(f.Rets))
	return results, runs.NewRunner().Run(background, program, m.arguments, results)
}

// optimised runs the schedule without some passes, checks that the answer is the same, and returns the function.
func (m *model) optimised(t testingT, original *graph.Function, skip ...string) *graph.Function {
	f := original.Clone()
	config := m.config(t, f)
	config.Skip = skip
	require.NoError(t, passes.Default().Scheduled().Run(background, f, config))
	want, wantErr := m.call(t, original)
	got, err := m.call(t, f)
	require.Equal(t, wantErr == nil, err == nil, "before: %v\nafter: %v\n%v", wantErr, err, f)
	for i := 0; err == nil && i < len(want); i++ {
		require.NoError(t, conformance.Compare(got[i], want[i], conformance.Tolerance{Relative: 1e-4, Absolute: 1e-4}), "result %d of\n%v", i, f)
	}
	return f
}

// outline lists the ops that do work, sorted, with their activations and the outlines of their functions.
func outline(f *graph.Function) string {
	counts := map[string]int{}
	for _, n := range f.Nodes() {
		if n.Is("Const", graph.OpArg, graph.OpRetval, graph.OpControlRet) {
			continue
		}
		text := strings.TrimPrefix(n.Op(), "_Kfrt")
		if text != n.Op() {
			text = "_" + text
		}
		if activation := n.Attr("activation").GetS(); len(activation) > 0 {
			text += "+" + string(activation)
		}
		for _, ref := range n.Functions() {
			if inner, err := f.Library().Instantiate(ref); err == nil && !n.Is("StatefulPartitionedCall") {
				text += "{" + outline(inner) + "}"
			}
		}
		counts[text]++
	}
	var texts []string
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		if counts[text] > 1 {
			text = strconv.Itoa(counts[text]) + "*" + text
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, " ")
}

// example is a model, and the outline that the schedule leaves of it.
type example struct {
	name, want string
	write      func(m *model) value
}

// fires checks that each example means the same with the pass and without, and that the pass matters to it.
func fires(t *testing.T, pass string, examples ...example) { checkExamples(t, pass, true, examples) }

// holdsBack checks that the pass leaves each example alone.
func holdsBack(t *testing.T, pass string, examples ...example) {
	checkExamples(t, pass, false, examples)
}

func checkExamples(t *testing.T, pass string, matters bool, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			m := newModel(t)
			m.result(e.write(m))
			f := m.build()
			_, err := m.call(t, f)
			require.Equal(t, strings.Contains(e.name, "fails"), err != nil, "%v", err)
			var skipped []string
			if pass != "fuse-tiny-loops" {
				skipped = []string{"fuse-tiny-loops"} // It would hide what other passes do inside a loop.
			}
			on, off := m.optimised(t, f, skipped...), m.optimised(t, f, append(skipped, pass)...)
			assert.Equal(t, e.want, outline(on))
			assert.Equal(t, matters, outline(on) != outline(off) || on.Len() != off.Len(), "without the pass: %s", outline(off))
			if matters {
				checkUnderStress(t, e)
			}
		})
	}
}
