package tensor_test

import (
	"fmt"
	"math"
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestCheckedLenAgreesWithExactArithmetic(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		shape, exact := tensor.Shape(rapid.SliceOfN(rapid.IntMin(1), 0, 4).Draw(r, "shape")), big.NewInt(1)
		for _, size := range shape {
			exact.Mul(exact, big.NewInt(int64(size)))
		}
		n, err := shape.CheckedLen()
		if exact.Cmp(big.NewInt(math.MaxInt)) > 0 {
			require.ErrorIs(r, err, status.InvalidArgument)
			return
		}
		require.NoError(r, err)
		assert.Equal(r, exact.Int64(), int64(n))
	})
}

func TestCheckedLenRefusesBadShapes(t *testing.T) {
	for _, shape := range []tensor.Shape{{2, -1}, {0, -1}, {math.MaxInt, 2, 0}, make(tensor.Shape, tensor.MaxRank+1)} {
		_, err := shape.CheckedLen()
		assert.ErrorIs(t, err, status.InvalidArgument, "%v", shape)
	}
}

func TestPartialShapes(t *testing.T) {
	rows := tensor.Partial(-1, 3)
	assert.Equal(t, "[?,3] <unknown> [2,3]", fmt.Sprint(rows, tensor.PartialShape{}, tensor.Shape{2, 3}))
	assert.False(t, rows.IsFullyKnown())
	assert.False(t, tensor.PartialShape{}.IsFullyKnown())
	assert.True(t, tensor.Partial().IsFullyKnown())
	assert.True(t, rows.Accepts(tensor.Shape{0, 3}))
	assert.False(t, rows.Accepts(tensor.Shape{3}))
}

func TestMergeAcceptsWhatBothAccept(t *testing.T) {
	partials := rapid.Custom(func(r *rapid.T) tensor.PartialShape {
		if rapid.Bool().Draw(r, "unknown") {
			return tensor.PartialShape{}
		}
		return tensor.Partial(rapid.SliceOfN(rapid.IntRange(-1, 1), 1, 2).Draw(r, "dims")...)
	})
	rapid.Check(t, func(r *rapid.T) {
		a, b := partials.Draw(r, "a"), partials.Draw(r, "b")
		merged, ok := a.Merge(b)
		for _, shape := range []tensor.Shape{{}, {0}, {1}, {0, 0}, {0, 1}, {1, 0}, {1, 1}} {
			assert.Equal(r, a.Accepts(shape) && b.Accepts(shape), ok && merged.Accepts(shape), "%v", shape)
		}
	})
}
