package gemm

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/simd"
)

// AVX-512 narrows into the panels of AVX2. Any two instruction sets show that the columns keep their places.
func TestNarrowingBetweenPanelsOfOtherWidths(t *testing.T) {
	const depth = 3
	for _, from := range simd.Available() {
		for _, to := range simd.Available() {
			for cols := 1; cols < 150; cols += 7 {
				b := RowMajor(make([]float32, depth*cols), depth, cols)
				for i := range b.Data {
					b.Data[i] = float32(i)
				}
				source := Pack(matrix.For(from), b, nil)
				want := Pack(matrix.For(to), b, nil)
				narrow := NewWeights(want.Kernels, make([]float32, len(want.data)/2), depth, cols)
				narrow.format = matrix.Float16
				narrow.fillFrom(&source)
				got := make([]float32, len(want.data))
				narrow.format.Widen(to, got, narrow.data)
				require.Equal(t, want.data, got)
			}
		}
	}
}
