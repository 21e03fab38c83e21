package graph_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/graph/formats/dot"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

func TestTextFromAModelStaysText(t *testing.T) {
	const hostile = "a\"]; b -> c [x=\"\x1b[2J\n&lt;\\"
	g := graph.New(nil)
	value := g.AddConst(hostile, tensor.Scalar(hostile))
	user := g.Add("user", hostile, nil, value.Output(0))
	user.Device = hostile
	user.SetAttr(hostile, hostile)
	user.AddControlInputs(value)

	require.Equal(t, 2, strings.Count(g.String(), "\n"))
	require.NotContains(t, g.String(), "\x1b")

	var drawing strings.Builder
	require.NoError(t, g.WriteDOT(&drawing))
	require.NotContains(t, drawing.String(), "\x1b")
	require.NotContains(t, drawing.String(), "&lt;")
	parsed, err := dot.ParseString(drawing.String())
	require.NoError(t, err)
	require.Len(t, parsed.Graphs[0].Stmts, 5, "the style, two nodes and two edges")
}
