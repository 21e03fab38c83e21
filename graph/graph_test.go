package graph_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

func TestAddInfersTypesAndMakesNamesUnique(t *testing.T) {
	g := graph.New(nil)
	a, b := g.AddConst("c", tensor.Scalar[int32](1)), g.AddConst("c", tensor.Scalar[int32](2))
	merge := g.Add("m", "Merge", nil, a.Output(0), b.Output(0))
	require.Equal(t, "c_1", b.Name())
	require.Equal(t, "{N=2, T=int32}", merge.Attrs().String())
	require.Equal(t, 2, merge.NumOutputs())
}
