package graph_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

func TestMalformedFunctions(t *testing.T) {
	for want, def := range map[string]*tfpb.FunctionDef{
		"a function has no name":             functionDef(t, ""),
		"argument 0 needs a name":            functionDef(t, `signature { name: "F" input_arg { type: DT_FLOAT } }`),
		`of its own, not "x"`:                functionDef(t, returning("x"), node("x NoOp")),
		"result 0 has no name":               functionDef(t, `signature { name: "F" output_arg { type: DT_FLOAT } }`),
		`argument "x" of "F" has no type`:    functionDef(t, `signature { name: "F" input_arg { name: "x" } }`),
		`length of "x"`:                      functionDef(t, `signature { name: "F" input_arg { name: "x" type_attr: "T" } }`),
		`nothing is returned for result "y"`: functionDef(t, unary),
		`"ghost:y:0" names no node`:          functionDef(t, returning("ghost:y:0")),
		`"a:z:0" names no output`:            functionDef(t, returning("a:z:0"), node("a One x")),
		`"a:y:1" names no output`:            functionDef(t, returning("a:y:1"), node("a One x")),
		"but 2 are returned":                 functionDef(t, returning("a:parts"), node("a Cut x", "N", 2)),
		"is int32 but must be float32":       functionDef(t, returning("a:first:0"), node("a Cut x", "N", 2)),
		`control result "c" is "ghost"`:      functionDef(t, returning("x")+`control_ret { key: "c" value: "ghost" }`),
		"hold a placeholder":                 functionDef(t, returning("x"), node("a One x", "slope", opmeta.Placeholder("s"))),
		"nodes outside its signature":        functionDef(t, returning("x"), node("a _Arg", "index", 1)),
		"cannot come from inside":            functionDef(t, returning("a:output:0"), node("a Enter x", "frame_name", "loop")),
	} {
		t.Run(want, func(t *testing.T) {
			f, err := graph.ImportFunction(def, testLibrary(graph.Limits{}))
			if err == nil {
				err = f.Verify()
			}
			requireError(t, err, status.InvalidArgument, want)
		})
	}
}

func TestLibrary(t *testing.T) {
	library := testLibrary(graph.Limits{})
	first, second := functionDef(t, returning("x")), functionDef(t, returning("a:y:0"), node("a One x"))
	require.NoError(t, library.AddLibrary(&tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{first, first}}))
	snapshot := library.Clone()

	changed, err := graph.ImportFunction(second, library)
	require.NoError(t, err)
	require.NoError(t, library.Add(changed))
	changed.Add("later", "NoOp", nil)
	for holder, want := range map[*graph.Library]*tfpb.FunctionDef{snapshot: first, library: second} {
		got, err := holder.FunctionDef("F")
		require.NoError(t, err)
		requireProtoEqual(t, want, got)
	}

	err = library.AddLibrary(&tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{first, second}})
	requireError(t, err, status.InvalidArgument, "two different definitions")
	likeAnOp := &tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{functionDef(t, `signature { name: "NoOp" }`)}}
	_, err = graph.Import(&tfpb.GraphDef{Library: likeAnOp}, library)
	requireError(t, err, status.InvalidArgument, "name of an op")
	_, err = library.Instantiate(opmeta.Func{Name: "G"})
	requireError(t, err, status.NotFound, `no function "G"`)
}

func TestInstantiate(t *testing.T) {
	n, dtype := opmeta.Placeholder("N"), opmeta.Placeholder("T")
	library := testLibrary(graph.Limits{})
	require.NoError(t, library.AddDef(functionDef(t, `
		signature {
			name: "G"
			input_arg { name: "xs" number_attr: "N" type_attr: "T" }
			output_arg { name: "ys" number_attr: "N" type_attr: "T" }
			attr { name: "N" type: "int" default_value { i: 2 } }
			attr { name: "T" type: "type" allowed_values { list { type: DT_INT64 } } }
		}
		ret { key: "ys" value: "cut:parts" }`,
		node("sum Many xs", "N", n, "T", dtype),
		node("cut Cut xs:1 ^sum", "N", n, "T", dtype, "_hint", opmeta.Func{Name: "H", Attrs: opmeta.Attrs{"U": opmeta.Value(dtype)}}))))

	generic, err := library.Function("G")
	require.NoError(t, err)
	require.True(t, generic.IsGeneric() && generic.Node("cut").IsSymbolic())
	require.NoError(t, generic.Verify())

	ref := func(attrs ...any) opmeta.Func { return opmeta.Func{Name: "G", Attrs: node("call NoOp", attrs...).Attr} }
	f, err := library.Instantiate(ref("T", tensor.Int64))
	require.NoError(t, err)
	require.NoError(t, f.Verify())
	require.Equal(t, `func G(xs int64, xs_1 int64) (int64, int64) {
  sum = Many(xs, xs_1) {N=2, T=int64}
  cut = Cut(xs_1) after(sum) {N=2, T=int64, _hint=@H{U=int64}}
  return cut:1, cut:2
}
`, f.String())

	def, err := f.FunctionDef()
	require.NoError(t, err)
	concrete, err := graph.ImportFunction(def, library)
	require.NoError(t, err)
	require.Equal(t, f.String(), concrete.String())

	key := library.InstanceKey(ref("T", tensor.Int64))
	require.Equal(t, key, library.InstanceKey(ref("T", tensor.Int64, "N", 2, "_undeclared", true)))
	require.NotEqual(t, key, library.InstanceKey(ref("T", tensor.Int64, "N", 3)))

	for want, bad := range map[string]opmeta.Func{
		`needs attribute "T"`: ref(),
		"must be one of":      ref("T", tensor.Bool),
		"not all known":       ref("T", dtype),
		`"xs:1" names no`:     ref("T", tensor.Int64, "N", 1),
	} {
		_, err := library.Instantiate(bad)
		requireError(t, err, status.InvalidArgument, want)
	}
}

func TestAttributesCannotGrowWithoutEnd(t *testing.T) {
	g := opmeta.Value(opmeta.Placeholder("g"))
	library := testLibrary(graph.Limits{})
	require.NoError(t, library.AddDef(functionDef(t, `signature { name: "G" attr { name: "g" type: "func" } }`,
		node("again G", "g", opmeta.Func{Name: "Pair", Attrs: opmeta.Attrs{"a": g, "b": g}}))))
	f, err := library.Instantiate(opmeta.Func{Name: "G", Attrs: opmeta.Attrs{"g": opmeta.Value(opmeta.Func{Name: "Leaf"})}})
	for i := 0; i < 10 && err == nil; i++ {
		callee, _ := f.Node("again").Callee()
		f, err = library.Instantiate(callee)
	}
	requireError(t, err, status.ResourceExhausted, "nests more than 16")
}

func TestPrune(t *testing.T) {
	g := mustImport(t,
		node("x Placeholder", "shape", tensor.Partial(-1, 3)), node("y Placeholder"), node("source Mystery"),
		node("cut Cut x", "N", 2), node("sum Two cut:1 cut:2"), node("waits One x ^y"), node("late One source:1"))
	for name, test := range map[string]struct{ feeds, fetches, targets, want []string }{
		"unneeded placeholder": {[]string{"x"}, []string{"sum:0"}, nil, []string{"cut", "sum"}},
		"feeds cut":            {[]string{"cut:1", "cut:2"}, []string{"sum"}, nil, []string{"sum"}},
		"one of two outputs":   {[]string{"x", "cut:2"}, []string{"sum"}, nil, []string{"cut", "sum"}},
		"fetch of a feed":      {[]string{"sum"}, []string{"sum"}, nil, []string{}},
		"control from a feed":  {[]string{"x", "y"}, nil, []string{"waits"}, []string{"waits"}},
		"unknown op fed":       {[]string{"source:1"}, []string{"late"}, nil, []string{"late"}},
	} {
		t.Run(name, func(t *testing.T) {
			f, err := g.Prune("main", test.feeds, test.fetches, test.targets)
			require.NoError(t, err)
			require.NoError(t, f.Verify())
			require.Equal(t, test.want, names(f.Nodes()[len(test.feeds):f.Len()-len(test.fetches)-len(test.targets)]))
			require.Equal(t, tensor.Float32, f.ArgTypes()[0])
		})
	}
	_, err := g.Prune("main", nil, []string{"sum"}, nil)
	requireError(t, err, status.InvalidArgument, "needs a value of dtype float32 and shape [?,3]")
	_, err = g.Prune("main", []string{"x", "x:0"}, nil, nil)
	requireError(t, err, status.InvalidArgument, "fed twice")
	_, err = g.Prune("main", nil, []string{"cut:3"}, nil)
	requireError(t, err, status.NotFound, "has 3 outputs")
	_, err = g.Prune("main", nil, nil, []string{"ghost"})
	requireError(t, err, status.NotFound, `"ghost"`)
}

func TestBuilderReportsItsFirstError(t *testing.T) {
	foreign := graph.NewBuilder("Other", nil).Arg("x", tensor.Float32)
	for want, write := range map[string]func(b graph.Builder, x graph.Output){
		`no op or function "Mystery"`: func(b graph.Builder, x graph.Output) { b.Return("y", b.Op("One", b.Op("Mystery", x))) },
		"is int32 but must be float32": func(b graph.Builder, x graph.Output) {
			b.Op("Two", x, b.Const(tensor.Scalar[int32](1)))
		},
		`"One" uses a value`:  func(b graph.Builder, _ graph.Output) { b.Op("One", foreign) },
		`"y" uses a value`:    func(b graph.Builder, _ graph.Output) { b.Return("y", graph.Output{}) },
		`of its own, not "x"`: func(b graph.Builder, _ graph.Output) { b.Arg("x", tensor.Bool) },
		`of its own, not "y"`: func(b graph.Builder, x graph.Output) { b.Return("y", x); b.Return("y", x) },
	} {
		b := graph.NewBuilder("F", testLibrary(graph.Limits{}))
		write(b, b.Arg("x", tensor.Float32))
		_, err := b.Build()
		require.ErrorContains(t, err, want)
	}
}
