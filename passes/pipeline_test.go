package passes_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func Example() {
	registry := passes.NewRegistry(passes.Default())
	err := registry.Register(passes.Pass{
		Name:    "swap-op",
		Summary: "Give every node of one op another",
		Options: []passes.Option{{Name: "from", Default: ""}, {Name: "to", Default: ""}},
		Run: func(c *passes.Context, f *graph.Function) error {
			for _, n := range f.Nodes() {
				if n.Is(c.Text("from")) {
					n.Rewrite(c.Text("to"), nil, n.Inputs()...)
				}
			}
			return nil
		},
	})
	if err != nil {
		panic(err)
	}

	b := graph.NewBuilder("F", nil)
	b.Return("y", b.Named("act").Op("Relu", b.Op("Identity", b.Arg("x", tensor.Float32))))
	f, err := b.Build()
	if err != nil {
		panic(err)
	}

	pipeline, err := registry.Parse("remove-identities,swap-op{from=Relu to=Relu6}")
	if err != nil {
		panic(err)
	}
	if err := pipeline.Run(context.Background(), f, passes.Config{Verify: true}); err != nil {
		panic(err)
	}
	fmt.Println(f.Node("act").Op(), f.Node("act").Input(0))
	// Output: Relu6 x:0
}

// recorder returns a registry whose pass "note" logs its phase and options.
func recorder(t testing.TB, log *[]string) *passes.Registry {
	registry := passes.NewRegistry(nil)
	require.NoError(t, registry.Register(passes.Pass{
		Name:    "note",
		Options: []passes.Option{{Name: "text", Default: "plain"}, {Name: "n", Default: 1}, {Name: "loud", Default: false}},
		Run: func(c *passes.Context, _ *graph.Function) error {
			*log = append(*log, fmt.Sprintf("%d %s %d %t", c.Phase(), c.Text("text"), c.Int("n"), c.Bool("loud")))
			return nil
		},
	}))
	require.NoError(t, registry.RegisterPipeline("twice", "", "note{n=2},note{n=3}"))
	return registry
}

func negation(t *testing.T) *graph.Function {
	m := newModel(t)
	m.result(m.Op("Neg", m.input(2)))
	return m.build()
}

func runText(t *testing.T, registry *passes.Registry, text string, f *graph.Function, config passes.Config) error {
	pipeline, err := registry.Parse(text)
	require.NoError(t, err)
	return pipeline.Run(t.Context(), f, config)
}

func TestPipelinesRunInOrderWithTheirOptions(t *testing.T) {
	var log, after []string
	config := passes.Config{AfterPass: func(pass string, _ *graph.Function) { after = append(after, pass) }}
	require.NoError(t, runText(t, recorder(t, &log), " note { text=hi, loud=true n=-4 } ,\r\n twice", negation(t), config))
	assert.Equal(t, []string{"0 hi -4 true", "0 plain 2 false", "0 plain 3 false"}, log)
	assert.Equal(t, []string{"note", "note", "note"}, after)

	log = nil
	require.NoError(t, runText(t, recorder(t, &log), "twice", negation(t), passes.Config{Skip: []string{"note"}}))
	require.NoError(t, runText(t, recorder(t, &log), " ", negation(t), passes.Config{}))
	assert.Empty(t, log)
}

func TestScheduleOrdersByPhaseThenPriority(t *testing.T) {
	var log []string
	parent := recorder(t, &log)
	child := passes.NewRegistry(parent)
	require.NoError(t, parent.Schedule(passes.PostPartitioning, 0, "note{text=d}"))
	require.NoError(t, parent.Schedule(passes.PrePlacement, 20, "note{text=b}"))
	require.NoError(t, child.Schedule(passes.PrePlacement, 20, "note{text=c}"))
	require.NoError(t, child.Schedule(passes.PrePlacement, 10, "note{text=a}"))
	require.NoError(t, child.Scheduled().Run(t.Context(), negation(t), passes.Config{}))
	assert.Equal(t, []string{"0 a 1 false", "0 b 1 false", "0 c 1 false", "3 d 1 false"}, log)
	assert.Equal(t, "note{text=b},note{text=d}", parent.Scheduled().String())
}

var badPipelines = map[string]string{
	"nope":          `no pass or pipeline "nope"; there are: note, twice`,
	"note,":         "needs the name of a pass",
	",note":         "needs the name of a pass",
	"note note":     `needs a comma before "note"`,
	"note{n=1":      "closing brace",
	"note{m=1}":     `pass "note": there is no option "m"; the options are [text n loud]`,
	"note{n}":       "as in n=1",
	"note{n=x}":     `takes a value of type int, not "x"`,
	"twice{n=1}":    `there is no option "n"`,
	"note,\x1b[31m": `"\x1b[31m"`,
}

func TestParseExplainsMistakes(t *testing.T) {
	for text, message := range badPipelines {
		_, err := recorder(t, nil).Parse(text)
		assert.ErrorContains(t, err, message, text)
	}
}

func TestRegisterRefusesMistakes(t *testing.T) {
	registry, idle := recorder(t, nil), func(*passes.Context, *graph.Function) error { return nil }
	assert.ErrorIs(t, registry.Register(passes.Pass{Name: "twice", Run: idle}), status.AlreadyExists)
	assert.ErrorContains(t, registry.Register(passes.Pass{Name: "a,b", Run: idle}), "no name for a pass")
	assert.ErrorContains(t, registry.Register(passes.Pass{Name: "a"}), "no Run function")
	assert.ErrorContains(t, registry.Register(passes.Pass{Name: "a", Run: idle, Options: []passes.Option{{Name: "o", Default: 0.5}}}), `option "o"`)
	assert.ErrorIs(t, registry.RegisterPipeline("loop", "", "loop"), status.NotFound)
	assert.Panics(t, func() { passes.Register(passes.Pass{Name: "inline", Run: idle}) })
}

func TestFailuresNameTheirPass(t *testing.T) {
	registry := passes.NewRegistry(nil)
	for name, run := range map[string]func(*passes.Context, *graph.Function) error{
		"refuse": func(*passes.Context, *graph.Function) error { return status.Errorf(status.Unimplemented, "no") },
		"crash":  func(*passes.Context, *graph.Function) error { panic("boom") },
		"break":  func(_ *passes.Context, f *graph.Function) error { f.Node("Neg").SetInputs(); return nil },
	} {
		require.NoError(t, registry.Register(passes.Pass{Name: name, Run: run}))
	}
	for name, code := range map[string]status.Code{"refuse": status.Unimplemented, "crash": status.Internal, "break": status.Internal} {
		err := runText(t, registry, name, negation(t), passes.Config{Verify: true})
		assert.ErrorIs(t, err, code)
		assert.ErrorContains(t, err, fmt.Sprintf("pass %q", name))
	}
	assert.NoError(t, runText(t, registry, "break", negation(t), passes.Config{}), "the verifier runs only on request")
}

func TestRunStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, passes.Default().Scheduled().Run(ctx, negation(t), passes.Config{}), status.Cancelled)
}

func TestRunLeavesTheLibraryAsItWas(t *testing.T) {
	m := newModel(t)
	m.result(m.loop(m.int(2), []value{m.input(2)}, func(m *model, _ value, vars []value) []value { return []value{m.Op("Neg", vars[0])} })...)
	names := m.library.Names()
	f := m.optimised(t, m.build())
	assert.Equal(t, names, m.library.Names())
	assert.Greater(t, len(f.Library().Names()), len(names))
}

// FuzzParse checks that whatever parses prints as text that means the same.
func FuzzParse(f *testing.F) {
	for text := range badPipelines {
		f.Add(text)
	}
	f.Add("note{text=a n=2,loud=1},twice")
	registry := recorder(f, nil)
	f.Fuzz(func(t *testing.T, text string) {
		pipeline, err := registry.Parse(text)
		if err != nil {
			assert.Contains(t, []status.Code{status.InvalidArgument, status.NotFound}, status.CodeOf(err))
			return
		}
		again, err := registry.Parse(pipeline.String())
		require.NoError(t, err)
		assert.Equal(t, pipeline.String(), again.String())
	})
}

func TestTheManualListsEveryPass(t *testing.T) {
	manual, err := os.ReadFile("../docs/passes.md")
	require.NoError(t, err)
	for _, description := range passes.Default().List() {
		assert.Contains(t, string(manual), "`"+description.Name)
	}
}
