package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/internal/testing/guardpage"
)

const (
	epsilon        = 0x1p-23
	smallestNormal = 0x1p-126

	// long is more than one assembly call takes.
	long = 1<<15 + 21
)

// lengths surround every vector length and unrolled width.
var lengths = []int{0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 35, 63, 64, 67, 128, 130, 255}

var nan = float32(math.NaN())

func eachTable(t *testing.T, test func(t *testing.T, table *Table)) {
	for _, table := range Available() {
		t.Run(table.Name, func(t *testing.T) { test(t, table) })
	}
}

// random returns n values in [-4, 4) that depend only on the arguments.
func random(seed, n int) []float32 {
	source := rand.New(rand.NewPCG(uint64(seed), uint64(n)))
	values := make([]float32, n)
	for i := range values {
		values[i] = 8*source.Float32() - 4
	}
	return values
}

// bound gives the error allowed in a result.
type bound func(want float64) float64

func exact(float64) float64 { return 0 }

func relative(epsilons float64) bound {
	return func(want float64) float64 { return epsilons * epsilon * math.Abs(want) }
}

func mixed(epsilons float64) bound {
	return func(want float64) float64 { return epsilons * epsilon * max(1, math.Abs(want)) }
}

func (b bound) holds(want, got float32) bool {
	w, g := float64(want), float64(got)
	if math.IsNaN(w) || math.IsInf(w, 0) {
		return w == g || math.IsNaN(w) && math.IsNaN(g)
	}
	return math.Abs(w-g) <= b(w)+smallestNormal
}

func requireClose(t *testing.T, allowed bound, want, got []float32) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		if !allowed.holds(want[i], got[i]) {
			require.Failf(t, "results differ", "element %d of %d: want %g, got %g", i, len(want), want[i], got[i])
		}
	}
}

// compare runs call with the scalar table and with table, the latter against guard pages on either
// side, and compares all the slices afterwards.
func compare(t *testing.T, table *Table, allowed bound, call func(table *Table, s [][]float32), initial ...[]float32) {
	t.Helper()
	var want [][]float32
	for _, values := range initial {
		want = append(want, slices.Clone(values))
	}
	call(For(Scalar), want)
	for _, side := range guardpage.Sides {
		var got [][]float32
		for _, values := range initial {
			got = append(got, guardpage.Copy(t, side, values))
		}
		call(table, got)
		for i := range want {
			requireClose(t, allowed, want[i], got[i])
		}
	}
}

type shape struct{ rows, cols int }

// shapes has a few rows of each length, many short rows, and rows longer than one call.
func shapes() []shape {
	list := []shape{{0, 5}, {1, 40}, {19, 20}, {70, 1}, {77, 3}, {2100, 17}, {2, long}}
	for _, cols := range lengths[1:] {
		list = append(list, shape{3, cols})
	}
	return list
}

func (s shape) size() int { return s.rows * s.cols }

// extent returns the elements from the first to the last when rows start stride apart.
func (s shape) extent(stride int) int { return max(0, (s.rows-1)*stride+s.cols) }
