package gemm

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/simd"
)

// An empty tensor may have any other size, so its panels must not be visited.
func TestWeightsWithoutRowsPackAtOnce(t *testing.T) {
	const cols = math.MaxInt / 64
	for _, table := range simd.Available() {
		require.Equal(t, cols, Pack(matrix.For(table), RowMajor(nil, 0, cols), nil).Cols)
	}
}
