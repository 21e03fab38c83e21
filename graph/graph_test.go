package graph_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

func TestAddInfersAttributesAndMakesNamesUnique(t *testing.T) {
	g := graph.New(testLibrary(graph.Limits{}))
	a, b := g.AddConst("c", tensor.Scalar[int32](1)).Output(0), g.AddConst("c", tensor.Scalar("text")).Output(0)
	require.Equal(t, "c_1", b.Node.Name())
	require.Equal(t, "{N=3, T=int32}", g.Add("n", "Many", nil, a, a, a).Attrs().String())
	require.Equal(t, "{T=[int32, string]}", g.Add("n", "IdentityN", nil, a, b).Attrs().String())
	require.Equal(t, "{T=string, slope=0.5}", g.Add("n", "One", nil, b).Attrs().String())

	cut := g.Add("n", "Cut", opmeta.Attrs{"N": opmeta.Value(2)}, b)
	require.Equal(t, 3, cut.NumOutputs())
	require.Equal(t, []tensor.DType{tensor.Int32, tensor.String, tensor.Invalid},
		[]tensor.DType{cut.Output(0).DType(), cut.Output(2).DType(), cut.Output(3).DType()})
	require.NoError(t, g.Verify())
}

func TestPatternsNeedNoChecks(t *testing.T) {
	g := mustImport(t, node("x Placeholder"), node("a One x"), node("b Two a x"), node("c NoOp ^b"), node("d One b"))
	require.True(t, g.Node("b").Input(0).Node.Input(0).Is("Const", "Placeholder"))
	require.False(t, g.Node("b").Input(1).Node.Input(0).Node.Input(3).Is("Placeholder"))
	require.Nil(t, g.Node("b").Input(5).Constant())
	require.Same(t, g.Node("b"), g.Node("a").SoleUser())
	require.Nil(t, g.Node("x").SoleUser(), "two uses")
	require.Nil(t, g.Node("b").SoleUser(), "a node waits for it")
}

func TestReplacing(t *testing.T) {
	g := mustImport(t, node("x Placeholder"), node("a One x"), node("b Two a a ^a"))
	x := g.Node("x").Output(0)
	x.ReplaceUses(g.Add("tap", "Identity", nil, x).Output(0))
	require.Equal(t, "tap:0", g.Node("a").Input(0).String())
	require.Equal(t, x, g.Node("tap").Input(0))

	g.Node("a").ReplaceWith([]graph.Output{x}, g.Node("tap"))
	require.Equal(t, "b = Two(x, x) after(tap) {T=float32}", g.Node("b").String())
	require.Nil(t, g.Node("a"))
	require.Panics(t, func() { g.Remove(x.Node) })
}

func TestBothEndsOfEveryEdgeAgreeAfterAnyEdits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := graph.New(nil)
		g.Add("n", "Unknown", nil)
		pick := func() *graph.Node { return rapid.SampledFrom(g.Nodes()).Draw(t, "node") }
		output := func() graph.Output { return pick().Output(rapid.IntRange(0, 1).Draw(t, "index")) }
		t.Repeat(map[string]func(*rapid.T){
			"add":       func(*rapid.T) { g.Add("n", "Unknown", nil, output(), output()) },
			"append":    func(*rapid.T) { pick().AddInput(output()) },
			"rewire":    func(*rapid.T) { pick().SetInputs(output()) },
			"replace":   func(*rapid.T) { output().ReplaceUses(output()) },
			"wait":      func(*rapid.T) { pick().AddControlInputs(pick(), pick()) },
			"stop wait": func(*rapid.T) { pick().RemoveControlInput(pick()) },
			"clone":     func(*rapid.T) { g = g.Clone() },
			"sweep": func(*rapid.T) {
				root := pick()
				g.RemoveUnneeded(func(n *graph.Node) bool { return n == root })
			},
			"": func(t *rapid.T) {
				balance := 0
				for _, n := range g.Nodes() {
					balance += n.NumUses() - n.NumInputs() + len(n.ControlUsers()) - len(n.ControlInputs())
					for i, input := range n.Inputs() {
						require.True(t, slices.Contains(input.Uses(), graph.Use{Node: n, Input: i}))
					}
					for _, control := range n.ControlInputs() {
						require.True(t, slices.Contains(control.ControlUsers(), n))
					}
				}
				require.Zero(t, balance)
			},
		})
	})
}

func TestCloneSharesConstantsButNotChanges(t *testing.T) {
	g := mustImport(t, node("x Placeholder"), node("a One x"))
	weights := tensor.Vector[float32](1, 2)
	g.AddConst("w", weights)
	before := g.String()

	clone := g.Clone()
	require.Same(t, weights, clone.Node("w").Output(0).Constant())
	clone.Node("a").SetAttr("slope", 2.0)
	clone.Node("x").DeleteAttr("shape")
	clone.Node("a").SetInput(0, clone.Node("w").Output(0))
	clone.Node("a").Rename("b")
	require.Equal(t, before, g.String())
}

func TestConstantsFromFiles(t *testing.T) {
	content := tensor.Vector[float32](1, 2, 3).Proto()
	huge := &tfpb.TensorProto{Dtype: tfpb.DataType_DT_FLOAT, TensorShape: opmeta.Value(tensor.Shape{1 << 20, 1 << 10}).GetShape()}
	g := mustImport(t,
		node("w Const", "value", &tfpb.AttrValue{Value: &tfpb.AttrValue_Tensor{Tensor: content}}),
		node("huge Const", "value", &tfpb.AttrValue{Value: &tfpb.AttrValue_Tensor{Tensor: huge}}),
		node("empty Const"))

	weights, err := g.Node("w").Value()
	require.NoError(t, err)
	require.Equal(t, []float32{1, 2, 3}, tensor.Flat[float32](weights))
	require.Same(t, weights, g.Clone().Node("w").Output(0).Constant(), "decoded once")
	_, err = g.Node("huge").Value()
	requireError(t, err, status.ResourceExhausted, `"huge"`)
	_, err = g.Node("empty").Value()
	requireError(t, err, status.InvalidArgument, "no constant")
	require.Contains(t, g.String(), "huge = Const(float32[1048576,1024])")
}

func TestConstantsShareABudgetForWhatTheFileDoesNotHold(t *testing.T) {
	zeros := &tfpb.AttrValue{Value: &tfpb.AttrValue_Tensor{Tensor: &tfpb.TensorProto{
		Dtype: tfpb.DataType_DT_UINT8, TensorShape: opmeta.Value(tensor.Shape{600}).GetShape(),
	}}}
	def := graphDef(node("a Const", "value", zeros), node("b Const", "value", zeros),
		node("weights Const", "value", tensor.Vector(make([]float32, 1000)...)))
	library := testLibrary(graph.Limits{MaxExpandedBytes: 1000})
	g, err := graph.Import(def, library)
	require.NoError(t, err)
	require.NotNil(t, g.Node("a").Output(0).Constant())
	_, err = g.Node("b").Value()
	requireError(t, err, status.ResourceExhausted, "over 1000 bytes more than they do in the file")
	require.NotNil(t, g.Node("weights").Output(0).Constant())

	require.Eventually(t, func() bool {
		runtime.GC()
		again, err := graph.Import(def, library)
		return err == nil && again.Node("b").Output(0).Constant() != nil
	}, time.Minute, time.Millisecond, "a constant that is gone gives its share back")
}

func chain(length int) []*tfpb.NodeDef {
	nodes := []*tfpb.NodeDef{node("n0 Placeholder")}
	for i := range length {
		nodes = append(nodes, node(fmt.Sprintf("n%d Two n%d n0", i+1, i)))
	}
	slices.Reverse(nodes)
	return nodes
}

func TestOrderOfALongChainGivenBackwards(t *testing.T) {
	const length = 20_000
	order, err := mustImport(t, chain(length)...).Order()
	require.NoError(t, err)
	require.Len(t, order, length+1)
	require.True(t, slices.IsSortedFunc(order, func(a, b *graph.Node) int { return b.ID() - a.ID() }))
}

func BenchmarkImportPruneVerify(b *testing.B) {
	def := graphDef(chain(10_000)...)
	for b.Loop() {
		g, err := graph.Import(def, testLibrary(graph.Limits{}))
		require.NoError(b, err)
		f, err := g.Prune("main", []string{"n0"}, []string{"n10000"}, nil)
		require.NoError(b, err)
		require.NoError(b, f.Verify())
	}
}
