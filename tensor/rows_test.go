package tensor_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestSplitUndoesJoin(t *testing.T) {
	whole, err := tensor.FromSlice([]string{"a", "b", "c", "d", "e", "f"}, 3, 2)
	require.NoError(t, err)
	parts, err := tensor.Split(whole, 1, 0, 2)
	require.NoError(t, err)
	assert.Equal(t, tensor.Shape{0, 2}, parts[1].Shape())
	assert.Equal(t, []string{"c", "d", "e", "f"}, tensor.Flat[string](parts[2]))

	joined, err := tensor.Join(parts...)
	require.NoError(t, err)
	assert.Equal(t, whole.String(), joined.String())

	tensor.Flat[string](parts[0])[0] = "changed"
	assert.Equal(t, "a", whole.At(0))
	assert.Equal(t, "a", joined.At(0))
}

func TestJoinAndSplitRefuseWhatDoesNotFit(t *testing.T) {
	pair := tensor.Vector[float32](1, 2)
	row, err := pair.Reshape(1, 2)
	require.NoError(t, err)
	for _, parts := range [][]*tensor.Tensor{nil, {nil}, {tensor.Scalar[float32](1)}, {pair, row}, {pair, tensor.Vector[int32](1)}} {
		_, err := tensor.Join(parts...)
		assert.ErrorIs(t, err, status.InvalidArgument)
	}
	for _, rows := range [][]int{nil, {1}, {3, -1}, {math.MaxInt, math.MaxInt, 4}} {
		_, err := tensor.Split(pair, rows...)
		assert.ErrorIs(t, err, status.InvalidArgument)
	}
	endless, err := tensor.New(tensor.Float32, math.MaxInt, 0)
	require.NoError(t, err)
	_, err = tensor.Join(endless, endless)
	assert.ErrorIs(t, err, status.ResourceExhausted)
}
