package pattern_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/graph"
	_ "github.com/kfrt/kfrt/kernels/mathops"
	"github.com/kfrt/kfrt/passes/pattern"
	"github.com/kfrt/kfrt/tensor"
)

func TestOnePatternFindsEachSwish(t *testing.T) {
	b := graph.NewBuilder("F", nil)
	x, y := b.Arg("x", tensor.Float32), b.Arg("y", tensor.Float32)
	shared := b.Op("Sigmoid", y)
	b.Return("first", b.Named("first").Op("Mul", x, b.Op("Sigmoid", x)))
	b.Return("swapped", b.Named("swapped").Op("Mul", b.Op("Sigmoid", y), y))
	b.Return("mixed", b.Named("mixed").Op("Mul", x, b.Op("Sigmoid", y)))
	b.Return("open", b.Named("open").Op("Mul", y, shared))
	b.Return("gate", shared)
	f, err := b.Build()
	require.NoError(t, err)

	var input graph.Output
	swish := pattern.Mul(pattern.Capture(&input), pattern.Op("Sigmoid", pattern.Capture(&input)))
	before := f.Len()
	for _, n := range f.Nodes() {
		if swish.Matches(n.Output(0)) && pattern.Encloses(n, input) {
			pattern.Replace(n, "Neg", nil, input)
		}
	}
	assert.Equal(t, x, f.Node("first").Input(0))
	assert.True(t, f.Node("swapped").Is("Neg"))
	assert.True(t, f.Node("mixed").Is("Mul"), "a capture fits one value")
	assert.True(t, f.Node("open").Is("Mul"), "its sigmoid has another user")
	assert.Equal(t, before-2, f.Len())
	assert.NoError(t, f.Verify())
}
