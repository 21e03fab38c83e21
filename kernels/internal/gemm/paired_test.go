package gemm

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/simd"
)

const pairedRows, pairedDepth, pairedCols = 26, 413, 200

// reshaping changes an element of a matrix of normal values.
type reshaping func(row, col int, x float64) float64

func unchanged(_, _ int, x float64) float64 { return x }

func scaledWhere(holds func(row, col int) bool, factor float64) reshaping {
	return func(row, col int, x float64) float64 {
		if holds(row, col) {
			return x * factor
		}
		return x
	}
}

func normalMatrix(random *rand.Rand, rows, cols int, reshape reshaping) Matrix {
	m := RowMajor(make([]float32, rows*cols), rows, cols)
	for i := range m.Data {
		m.Data[i] = float32(reshape(i/cols, i%cols, random.NormFloat64()))
	}
	return m
}

// multiplyInPairs also reports whether the weights suited.
func multiplyInPairs(table *simd.Table, a, b Matrix) (c []float32, isPaired bool) {
	k := matrix.For(table)
	k.Pairs = true
	p := Product{A: a.Data, Rows: a.Rows, AStride: a.Cols, B: Pack(k, b, nil), C: make([]float32, a.Rows*b.Cols), CStride: b.Cols}
	if !p.B.pairs(a.Rows) {
		p.RunSerial()
		return p.C, false
	}
	balanced := matrix.ViewBalanced(make([]float32, matrix.BalancedLen(a.Rows, a.Cols)), a.Rows, a.Cols)
	p.balance(balanced, a.Data)
	for panel := range p.B.Panels {
		p.pairedBlock(a.Data, balanced, 0, panel)
	}
	return p.C, true
}

func eachPairingTable(t *testing.T, test func(*testing.T, *simd.Table, *rand.Rand)) {
	for _, table := range simd.Available() {
		if matrix.For(table).CanPair() {
			t.Run(table.Name, func(t *testing.T) { test(t, table, rand.New(rand.NewPCG(1, 2))) })
		}
	}
}

// A plain product's error is a small share of the sum of its terms' sizes. Operands that would make pairs far worse must not be paired.
func TestPairedProductsRoundLikePlainOnes(t *testing.T) {
	const tolerance = 2e-6
	isEarly := func(i int) bool { return i < 40 }
	cases := map[string]struct {
		a, b     reshaping
		isPaired bool
	}{
		"normal":           {unchanged, unchanged, true},
		"all positive":     {func(_, _ int, x float64) float64 { return 9 + x }, func(_, _ int, x float64) float64 { return math.Abs(x) }, true},
		"rectified":        {func(_, _ int, x float64) float64 { return max(x, 0) }, unchanged, true},
		"rows of any size": {func(row, _ int, x float64) float64 { return x * math.Pow(10, float64(2*row-25)) }, unchanged, true},
		// It comes late, since a plain product too rounds each term after it by the outlier's last bit.
		"one outlier": {scaledWhere(func(_, d int) bool { return d == 400 }, 1e6), unchanged, true},
		"large inputs with small weights": {
			scaledWhere(func(_, d int) bool { return isEarly(d) }, 1e5), scaledWhere(func(d, _ int) bool { return isEarly(d) }, 1e-5), true,
		},
		"large inputs that one panel ignores": {
			scaledWhere(func(_, d int) bool { return isEarly(d) }, 1e5), scaledWhere(func(d, col int) bool { return isEarly(d) && col/16 == 3 }, 0), true,
		},
		"a dead column":  {unchanged, scaledWhere(func(_, col int) bool { return col == 70 }, 1e-6), true},
		"a loud column":  {unchanged, scaledWhere(func(_, col int) bool { return col == 70 }, 1e6), true},
		"a NaN weight":   {unchanged, scaledWhere(func(d, col int) bool { return d == 8 && col == 70 }, math.NaN()), true},
		"infinite input": {scaledWhere(func(row, d int) bool { return row == 5 && d == 8 }, math.Inf(1)), unchanged, true},
		"diagonal":       {unchanged, scaledWhere(func(d, col int) bool { return d != col }, 0), false},
		"two blocks":     {unchanged, scaledWhere(func(d, col int) bool { return d < 200 != (col < 96) }, 0), false},
		"huge weights":   {unchanged, scaledWhere(func(_, _ int) bool { return true }, 1e25), false},
	}
	eachPairingTable(t, func(t *testing.T, table *simd.Table, random *rand.Rand) {
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			test := cases[name]
			a, b := normalMatrix(random, pairedRows, pairedDepth, test.a), normalMatrix(random, pairedDepth, pairedCols, test.b)
			c, isPaired := multiplyInPairs(table, a, b)
			require.Equal(t, test.isPaired, isPaired, name)
			for i, got := range c {
				var want, size float64
				for d, x := range a.Data[i/b.Cols*a.Cols:][:a.Cols] {
					term := float64(x) * float64(b.Data[d*b.Cols+i%b.Cols])
					want += term
					size += math.Abs(term)
				}
				isSame := float64(got) == want || got != got && math.IsNaN(want)
				if !isSame && (math.IsInf(want, 0) || !(math.Abs(float64(got)-want) <= tolerance*size)) {
					t.Fatalf("%s: element %d is %v, not %v", name, i, got, want)
				}
			}
		}
	})
}

func TestOneHotRowsPickTheirWeightsExactly(t *testing.T) {
	eachPairingTable(t, func(t *testing.T, table *simd.Table, random *rand.Rand) {
		a := RowMajor(make([]float32, pairedRows*pairedDepth), pairedRows, pairedDepth)
		for row := range a.Rows {
			a.Data[row*a.Cols+row] = 1
		}
		b := normalMatrix(random, pairedDepth, pairedCols, unchanged)
		c, isPaired := multiplyInPairs(table, a, b)
		require.True(t, isPaired)
		require.Equal(t, b.Data[:len(c)], c)
	})
}
