package graph_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// effectful returns its argument. It has a control result, a stateful node that nothing waits for, and a dead node.
func effectful(t *testing.T) *graph.Function {
	b := graph.NewBuilder("F", testLibrary(graph.Limits{}))
	x := b.Arg("x", tensor.Float32)
	b.Effect(b.Named("listed").Node("Effect", x))
	b.Named("unlisted").Node("Effect", b.Named("source").Const(tensor.Scalar("text")))
	b.Named("dead").Op("One", x)
	b.Return("y", x)
	return build(t, b)
}

func TestInliningKeepsTheOrderOfEffects(t *testing.T) {
	body := effectful(t)
	b := graph.NewBuilder("Main", body.Library())
	x := b.Arg("x", tensor.Float32)
	before := b.Node("Effect", x)
	call := b.Named("call").After(before).Call(body, x)
	byControl, byData := b.After(call).Node("Effect", x), b.Node("Effect", call.Output(0))
	f := build(t, b)

	inlined, err := graph.Inline(call, body)
	require.NoError(t, err)
	require.NoError(t, f.Verify())
	for _, effect := range []*graph.Node{f.Node("call/listed"), f.Node("call/unlisted")} {
		require.True(t, follows(effect, before))
		require.True(t, follows(byControl, effect))
		require.True(t, follows(byData, effect))
	}
	require.NotContains(t, names(inlined.Nodes), "call/dead")
	require.Equal(t, inlined.Results[0], byData.Input(0))
	require.Equal(t, "NoOp", call.Op())
}

func TestAnInlinedBodyIsDeadWhenTheCallIs(t *testing.T) {
	g := mustImport(t, append(loopNodes("loop"), node("x Placeholder"), node("call F switch:1"), node("user One call"))...)
	_, err := graph.Inline(g.Node("call"), effectful(t))
	require.NoError(t, err)
	require.NoError(t, g.Verify())
	require.True(t, follows(g.Node("call/source"), g.Node("switch")))
	require.Equal(t, "IdentityN", g.Node("call").Op(), "a bare graph can still be fed and fetched there")
	require.Equal(t, "call:0", g.Node("user").Input(0).String())
}

func TestEachInlinedLoopHasItsOwnFrame(t *testing.T) {
	loop := mustImport(t, append(loopNodes("loop"), node("x Placeholder"))...)
	body, err := loop.Prune("Loop", []string{"x", "p"}, []string{"exit"}, nil)
	require.NoError(t, err)
	g := mustImport(t, node("x Placeholder"), node("p Placeholder", "dtype", tensor.Bool), node("a Loop x p"), node("b Loop a p"))
	for _, call := range []string{"a", "b"} {
		_, err := graph.Inline(g.Node(call), body)
		require.NoError(t, err)
	}
	require.NoError(t, g.Verify())
	require.NotEqual(t, g.Node("a/enter").Attr("frame_name").GetS(), g.Node("b/enter").Attr("frame_name").GetS())
}

func TestInliningAMismatchChangesNothing(t *testing.T) {
	g := mustImport(t, node("x Placeholder", "dtype", tensor.Int32), node("call F x"), node("user One call"))
	before := g.String()
	_, err := graph.Inline(g.Node("call"), effectful(t))
	requireError(t, err, status.InvalidArgument, "takes [float32], but the node needs [int32]")
	require.Equal(t, before, g.String())
}
