package graph_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/graph"
	_ "github.com/kfrt/kfrt/kernels" // for the signatures of all ops
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// testLibrary has a few ops of its own, so that these tests do not depend on any kernel's signature.
func testLibrary(limits graph.Limits) *graph.Library {
	ops := opmeta.NewRegistry(opmeta.Default())
	for _, op := range []*opmeta.Builder{
		opmeta.Op("One").Input("x: T").Output("y: T").Attr("T: type", "slope: float = 0.5"),
		opmeta.Op("Two").Input("x: T", "y: T").Output("z: T").Attr("T: type"),
		opmeta.Op("Many").Input("xs: N * T").Output("sum: T").Attr("T: type", "N: int >= 1"),
		opmeta.Op("Cut").Input("x: T").Output("first: int32", "parts: N * T").Attr("T: type", "N: int"),
		opmeta.Op("Effect").Input("x: T").Attr("T: type").Stateful(),
		opmeta.Op("Var").Output("ref: Ref(T)").Attr("T: type").Stateful(),
		opmeta.Op("Store").Input("ref: Ref(T)").Attr("T: type"),
	} {
		if err := ops.Register(op); err != nil {
			panic(err)
		}
	}
	return graph.NewLibrary(ops, limits)
}

// node makes a node of float32 from "name Op input input ...", and pairs of attribute name and value.
func node(line string, pairs ...any) *tfpb.NodeDef {
	words := strings.Fields(line)
	attrs := opmeta.Attrs{}
	switch words[1] {
	case "Placeholder", "PlaceholderWithDefault":
		attrs.Set("dtype", tensor.Float32)
	case "NoOp", "LoopCond":
	default:
		attrs.Set("T", tensor.Float32)
	}
	for i := 0; i < len(pairs); i += 2 {
		attrs.Set(pairs[i].(string), pairs[i+1])
	}
	return &tfpb.NodeDef{Name: words[0], Op: words[1], Input: words[2:], Attr: attrs}
}

func graphDef(nodes ...*tfpb.NodeDef) *tfpb.GraphDef {
	return &tfpb.GraphDef{Node: nodes, Versions: &tfpb.VersionDef{Producer: 1000}}
}

func mustImport(t *testing.T, nodes ...*tfpb.NodeDef) *graph.Graph {
	t.Helper()
	g, err := graph.Import(graphDef(nodes...), testLibrary(graph.Limits{}))
	require.NoError(t, err)
	return g
}

// functionDef makes a function from the text form of all but its nodes.
func functionDef(t testing.TB, text string, nodes ...*tfpb.NodeDef) *tfpb.FunctionDef {
	t.Helper()
	def := &tfpb.FunctionDef{}
	require.NoError(t, prototext.Unmarshal([]byte(text), def))
	def.NodeDef = nodes
	return def
}

// unary starts the text of a function F from a float32 x to a float32 y.
const unary = `signature { name: "F" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } } `

func returning(name string) string { return unary + `ret { key: "y" value: "` + name + `" }` }

func build(t *testing.T, b graph.Builder) *graph.Function {
	t.Helper()
	f, err := b.Build()
	require.NoError(t, err)
	return f
}

func requireError(t *testing.T, err error, code status.Code, text string) {
	t.Helper()
	require.ErrorIs(t, err, code)
	require.ErrorContains(t, err, text)
}

func requireProtoEqual(t *testing.T, want, got proto.Message) {
	t.Helper()
	if !proto.Equal(want, got) {
		require.Equal(t, prototext.Format(want), prototext.Format(got))
		require.Fail(t, "the messages differ, though not in their text")
	}
}

func names(nodes []*graph.Node) []string {
	list := []string{}
	for _, n := range nodes {
		list = append(list, n.Name())
	}
	return list
}

// follows reports whether there is a path from earlier to later.
func follows(later, earlier *graph.Node) bool {
	g := later.Graph().Clone()
	g.RemoveUnneeded(func(n *graph.Node) bool { return n.Name() == later.Name() })
	return g.Node(earlier.Name()) != nil
}
