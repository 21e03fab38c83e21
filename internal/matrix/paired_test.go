package matrix_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/internal/matrix"
)

func TestPairedProductsEqualTheirTwinAndPlainOnes(t *testing.T) {
	eachTable(t, func(t trial) {
		if !t.CanPair() {
			t.Skip("it has no paired tiles")
		}
		for _, rows := range []int{1, 2, 3, 4, 7, 13, 38} {
			for _, depth := range []int{8, 23, 64, 77, 400} {
				t.comparePaired(rows, depth, matrix.PairedCols)
				t.comparePaired(rows, depth, matrix.PairedCols-1-t.IntN(7))
			}
		}
	})
}

func (t trial) comparePaired(rows, depth, cols int) {
	const width = matrix.PairedCols
	aStride, cStride := depth+t.IntN(3), cols+t.IntN(3)
	a, outLen := t.floats((rows-1)*aStride+depth), (rows-1)*cStride+cols
	for i := range rows {
		switch row := a[i*aStride:][:depth]; t.IntN(9) {
		case 0:
			clear(row[1:])
		case 1:
			row[t.IntN(depth)] = float32(math.NaN())
		case 2:
			t.Vector.Mul.VectorScalar(row, row, 1e-3)
		}
	}
	p := matrix.Paired{
		B: t.floats(depth * width), Bias: t.floats(width), Deficit: t.floats(width), Residual: t.maybe(outLen), Cols: cols, Clamp: t.clamp(),
	}
	t.Vector.Mul.VectorScalar(p.B, p.B, 0.25)
	clear(p.Deficit)
	for d := 0; d+matrix.Octet <= depth; d += matrix.Octet {
		for j := range width {
			b := p.B[d*width+j:]
			p.Deficit[j] += b[4*width]*b[5*width] - b[0]*b[width]
		}
	}
	against := matrix.Counterweight{Squares: 0.2 * float32(depth), Reach: t.floats(depth)}
	copy(against.Reach, slices.Repeat([]float32{1}, depth))

	before := t.floats(outLen)
	multiply := func(k *matrix.Kernels) []float32 {
		p.A, p.C = matrix.ViewBalanced(t.floats(matrix.BalancedLen(rows, depth)), rows, depth), t.floats(outLen)
		copy(p.C, before)
		k.Balance(p.A, a, aStride, cStride, against)
		k.PairedPanel(&p)
		return p.C
	}
	got := multiply(t.Kernels)
	t.same(multiply(twins), got, []int{rows, depth, cols})

	twins.Panel(&matrix.Tile{
		A: a, B: p.B, Bias: p.Bias, C: before, Residual: p.Residual, Taps: []int{0}, Depth: depth, Cols: cols,
		AStride: aStride, BStride: width, CStride: cStride, Clamp: p.Clamp,
	}, rows)
	t.same(before, got, []int{rows, depth, cols})
}

func TestPairedProductsCheckTheirBounds(t *testing.T) {
	const rows, depth, width = 5, 16, matrix.PairedCols
	a := matrix.ViewBalanced(make([]float32, matrix.BalancedLen(rows, depth)), rows, depth)
	against := matrix.Counterweight{Squares: 1, Reach: make([]float32, depth)}
	require.Panics(t, func() { twins.Balance(a, make([]float32, rows*depth-1), depth, width, against) })
	twins.Balance(a, make([]float32, rows*depth), depth, width, against)
	row := make([]float32, width)
	p := matrix.Paired{A: a, B: make([]float32, depth*width), Bias: row, Deficit: row, C: make([]float32, rows*width-1), Cols: width}
	require.PanicsWithValue(t, "matrix: a kernel's arguments are out of range", func() { twins.PairedPanel(&p) })
}
