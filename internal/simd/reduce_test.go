package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func reductionCases(t *Table) map[string]Reduction {
	return map[string]Reduction{"Sum": t.ReduceSum, "Max": t.ReduceMax, "Min": t.ReduceMin}
}

// integers returns small whole numbers around offset, whose sums are exact in any order.
func integers(seed, n int, offset float32) []float32 {
	values := random(seed, n)
	for i, x := range values {
		values[i] = float32(int(2*x)) + offset
	}
	return values
}

func TestReductions(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		// An offset away from zero shows up masked lanes that join the result.
		for name, offset := range map[string]float32{"Sum": 1, "Max": -10, "Min": 10} {
			for _, m := range append(shapes(), shape{2, 0}) {
				stride := m.cols + 1
				compare(t, table, exact, func(table *Table, s [][]float32) {
					reduce := reductionCases(table)[name]
					s[2][0] = reduce.All(s[0])
					reduce.Rows(s[3], s[0], m.cols)
					reduce.Columns(s[4], s[1], m.rows, stride)
				}, integers(0, m.size(), offset), integers(1, m.extent(stride), offset),
					random(2, 1), random(3, m.rows), integers(4, m.cols, offset))
			}
		}
	})
}

func TestReductionsPassNaN(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for _, reduce := range reductionCases(table) {
			const n = 87
			for i := range n {
				x, column := random(0, n), []float32{0}
				x[i] = nan
				reduce.Columns(column, x, n, 1)
				requireClose(t, exact, []float32{nan, nan}, []float32{reduce.All(x), column[0]})
			}
		}
	})
}

func TestMaxTapsPassesOverNaN(t *testing.T) {
	signalling := math.Float32frombits(0x7f800001)
	eachTable(t, func(t *testing.T, table *Table) {
		for _, channels := range []int{1, 19, 150} {
			for want, window := range map[float32][]float32{1: {nan, 1, 0}, 2: {2, signalling, -1}, 3: {0, 3, nan}, -5: {nan, -infinity, nan}} {
				var x []float32
				for _, value := range window {
					x = append(x, slices.Repeat([]float32{value}, channels)...)
				}
				pooled := make([]float32, channels)
				table.MaxTaps(pooled, x, []int{0, channels, 2 * channels}, channels, 0, -5)
				requireClose(t, exact, slices.Repeat([]float32{want}, channels), pooled)
			}
		}
	})
}

func TestLongSumsStayAccurate(t *testing.T) {
	const n = 1 << 20
	x := slices.Repeat([]float32{0.1}, n)
	eachTable(t, func(t *testing.T, table *Table) {
		assert.InEpsilon(t, 0.1*n, table.ReduceSum.All(x), 2e-5)
	})
}

func TestDot(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for _, n := range slices.Concat(lengths, []int{long}) {
			compare(t, table, exact, func(table *Table, s [][]float32) {
				s[0][0] = table.Dot(s[1], s[2])
			}, random(0, 1), integers(1, n, 0), integers(2, n, 1))
		}
	})
}

func TestDotRows(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for _, cols := range lengths {
			const rows = 5
			stride := cols + 3
			compare(t, table, exact, func(table *Table, s [][]float32) {
				table.DotRows(s[0], s[1], s[2], stride)
			}, random(0, rows), integers(1, (rows-1)*stride+cols, 0), integers(2, cols, 1))
		}
	})
}

func TestAddRows(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for _, cols := range lengths {
			to, from := []int{cols, cols, 0, 2 * cols, cols}, []int{0, 3, cols, 0, 1}
			compare(t, table, exact, func(table *Table, s [][]float32) {
				table.AddRows(s[0], s[1], s[2], to, from, cols)
			}, integers(0, 3*cols, 0), integers(1, cols+max(cols, 3), 0), integers(2, len(to), 1))
		}
	})
}

func TestTaps(t *testing.T) {
	check := func(t *testing.T, table *Table, m shape, taps []int) {
		step := 2 * m.cols
		compare(t, table, exact, func(table *Table, s [][]float32) {
			table.MaxTaps(s[1], s[0], taps, m.cols, step, -9)
			table.SumTaps(s[2], s[0], taps, m.cols, step, 0.25)
		}, integers(0, m.extent(step)+slices.Max(taps), -10), random(1, m.size()), random(2, m.size()))
	}
	eachTable(t, func(t *testing.T, table *Table) {
		for _, m := range shapes() {
			check(t, table, m, []int{m.cols, 0, 7})
		}
		check(t, table, shape{2, 5}, []int{3})
		check(t, table, shape{2, 70}, slices.Repeat([]int{0, 1, 5}, 300))
		check(t, table, shape{1, 2}, slices.Repeat([]int{0, 1}, long/2))
	})
}
