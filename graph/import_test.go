package graph_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

func loopNodes(limitFrame string) []*tfpb.NodeDef {
	return []*tfpb.NodeDef{
		node("p Placeholder", "dtype", tensor.Bool),
		node("enter Enter x", "frame_name", "loop"),
		node("go Enter p", "T", tensor.Bool, "frame_name", limitFrame),
		node("merge Merge enter next", "N", 2),
		node("switch Switch merge go"),
		node("exit Exit switch"),
		node("next NextIteration switch:1"),
	}
}

func TestMalformedGraphs(t *testing.T) {
	floats, f := []tensor.DType{tensor.Float32}, opmeta.Func{Name: "F"}
	nodes := func(list ...*tfpb.NodeDef) []*tfpb.NodeDef { return list }
	for want, body := range map[string][]*tfpb.NodeDef{
		`input "ghost" names no node`:       nodes(node("a One ghost")),
		`control input "^ghost" names no`:   nodes(node("a One x ^ghost")),
		`"x:-1" is not a tensor name`:       nodes(node("a One x:-1")),
		"that node has 1 outputs":           nodes(node("a One x:1")),
		`depends on itself, through "b"`:    nodes(node("a One b"), node("b One a")),
		`depends on itself, through "a"`:    nodes(node("a One x ^a")),
		`two nodes are named "x"`:           nodes(node("x NoOp")),
		"node 1 has no name":                nodes(&tfpb.NodeDef{Op: "NoOp"}),
		`node "a" has no op`:                nodes(&tfpb.NodeDef{Name: "a"}),
		`"a:0" cannot be the name`:          nodes(node("a:0 NoOp")),
		"is float32 but must be int32":      nodes(node("a One x", "T", tensor.Int32)),
		"has 1 inputs, but its op takes 2":  nodes(node("a Two x")),
		"follows a control input":           nodes(node("a One ^x x")),
		`attribute "slope"`:                 nodes(node("a One x", "slope", "steep")),
		`attribute "N" is -1`:               nodes(node("a Cut x", "N", -1)),
		"must be a reference to a variable": nodes(node("a Store x")),
		"the attribute dtype says int32":    nodes(node("a Const", "dtype", tensor.Int32, "value", tensor.Scalar("s"))),
		"inputs from different frames":      loopNodes("other"),
		"in no frame":                       nodes(node("a Exit x")),
		"cannot close a loop":               nodes(node("m Merge x n", "N", 2), node("n NextIteration m")),
		`no function "G"`:                   nodes(node("a PartitionedCall x", "Tin", floats, "Tout", floats, "f", opmeta.Func{Name: "G"})),
		"returns [float32], but the node":   nodes(node("a PartitionedCall x", "Tin", floats, "Tout", []tensor.DType{}, "f", f)),
		"takes [float32], but the node":     nodes(node("a While x x", "T", append(floats, floats...), "cond", f, "body", f)),
		"has 2 inputs, but its op takes 1":  nodes(node("a F x x")),
	} {
		t.Run(want, func(t *testing.T) {
			def := graphDef(append(nodes(node("x Placeholder")), body...)...)
			def.Library = &tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{functionDef(t, returning("x"))}}
			g, err := graph.Import(def, testLibrary(graph.Limits{}))
			if err == nil {
				err = g.Verify()
			}
			requireError(t, err, status.InvalidArgument, want)
		})
	}
}

func TestAMissingBranchIsNotFound(t *testing.T) {
	none, missing := []tensor.DType{}, opmeta.Func{Name: "G"}
	g := mustImport(t, node("x Placeholder"),
		node("a If x", "Tcond", tensor.Float32, "Tin", none, "Tout", none, "then_branch", missing, "else_branch", missing))
	requireError(t, g.Verify(), status.NotFound, `no function "G"`)
}

func TestLoopsAndUnknownOpsAreWellFormed(t *testing.T) {
	g := mustImport(t, append(loopNodes("loop"), node("x Placeholder"), node("u Mystery exit"), node("a One u:3"))...)
	require.NoError(t, g.Verify())
	require.Nil(t, g.Node("u").Meta())
	require.Equal(t, 4, g.Node("u").NumOutputs())
}

func TestEmptyShapeWasUnknownInOldGraphs(t *testing.T) {
	for producer, want := range map[int32]string{0: "<unknown>", 21: "<unknown>", 22: "[]"} {
		def := graphDef(node("x Placeholder", "shape", tensor.Shape{}))
		def.Versions.Producer = producer
		g, err := graph.Import(def, nil)
		require.NoError(t, err)
		require.Equal(t, want, g.Node("x").Output(0).DeclaredShape().String())
		exported, err := g.GraphDef()
		require.NoError(t, err)
		requireProtoEqual(t, def, exported)
	}
}

func TestLimits(t *testing.T) {
	library := testLibrary(graph.Limits{MaxNodes: 5})
	_, err := graph.Import(graphDef(chain(5)...), library)
	requireError(t, err, status.ResourceExhausted, "6 nodes exceed the limit of 5")
	_, err = graph.ImportFunction(functionDef(t, returning("x"), chain(5)...), library)
	requireError(t, err, status.ResourceExhausted, "limit of 5")
	_, err = graph.ImportFunction(functionDef(t, returning("x"), node("a Cut x", "N", 1000), node("b Many a:parts")), library)
	requireError(t, err, status.ResourceExhausted, "edges")
}

func FuzzParseTensorName(f *testing.F) {
	for _, name := range []string{"a", "a/b:12", "^a", ":0", "a:", "a:1:2", "a:+1", "a:99999999999"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		nodeName, index, err := graph.ParseTensorName(name)
		if err != nil {
			require.ErrorIs(t, err, status.InvalidArgument)
			return
		}
		require.GreaterOrEqual(t, index, 0)
		sameName, sameIndex, err := graph.ParseTensorName(nodeName + ":" + strconv.Itoa(index))
		require.NoError(t, err)
		require.Equal(t, []any{nodeName, index}, []any{sameName, sameIndex})
	})
}

// FuzzImport checks that whatever can be imported can be used without a panic, and comes back equal.
func FuzzImport(f *testing.F) {
	callee := functionDef(f, returning("sum:sum:0")+`control_ret { key: "c" value: "e" }`,
		node("cut Cut x", "N", 2), node("sum Many cut:parts", "N", 2), node("e Effect x ^x"))
	for _, library := range recordedLibraries(f) {
		def := graphDef(append(loopNodes("loop"), node("x Placeholder"), node("call F exit ^x"))...)
		def.Library = &tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{callee, library.Function[0]}}
		seed, err := proto.Marshal(def)
		require.NoError(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		def := &tfpb.GraphDef{}
		if proto.Unmarshal(data, def) != nil {
			return
		}
		g, err := graph.Import(def, testLibrary(graph.Limits{MaxNodes: 1000, MaxTensorBytes: 1 << 16}))
		if err != nil {
			return
		}
		exported, err := g.GraphDef()
		require.NoError(t, err)
		requireProtoEqual(t, graphDef(def.Node...), graphDef(exported.Node...))
		for _, name := range g.Library().Names() {
			if f, err := g.Library().Function(name); err == nil {
				_, _ = f.String(), f.Verify()
				_, _ = f.FunctionDef()
			}
		}
		if g.Verify() != nil {
			return
		}
		for _, n := range g.Nodes() {
			_, _ = n.Value()
			_, _ = g.Prune("main", nil, nil, []string{n.Name()})
			if callee, isCall := n.Callee(); isCall {
				if body, err := g.Library().Instantiate(callee); err == nil && body.Verify() == nil {
					_, _ = graph.Inline(n, body)
				}
			}
		}
		require.Equal(t, g.String(), g.Clone().String())
	})
}
