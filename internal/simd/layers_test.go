package simd

import (
	"slices"
	"testing"
)

func TestSoftmax(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for _, m := range shapes() {
			stride := m.cols + 3
			compare(t, table, relative(16), func(table *Table, s [][]float32) {
				table.Softmax(s[0], s[1], m.rows, m.cols, stride, 0.5)
				table.Softmax(s[1], s[1], m.rows, m.cols, stride, 1)
			}, random(0, m.extent(stride)), random(1, m.extent(stride)))
		}
	})
}

func TestSoftmaxSpecialValues(t *testing.T) {
	src := []float32{
		-infinity, 5, 5,
		-1e30, -1e30, -3e38,
		1000, 0, -1000,
		1, nan, 2,
		1, infinity, 2,
		-infinity, -infinity, -infinity,
	}
	want := append([]float32{0, 0.5, 0.5, 0.5, 0.5, 0, 1, 0, 0}, slices.Repeat([]float32{nan}, 9)...)
	eachTable(t, func(t *testing.T, table *Table) {
		got := make([]float32, len(src))
		table.Softmax(got, src, len(src)/3, 3, 3, 1)
		requireClose(t, exact, want, got)
	})
}

func TestLayerNorm(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for _, m := range shapes() {
			compare(t, table, mixed(32), func(table *Table, s [][]float32) {
				table.LayerNorm(s[0], s[1], nil, s[3], s[4], 0.5)
				table.LayerNorm(s[2], s[1], s[2], s[3], s[4], 0.5)
			}, random(0, m.size()), random(1, m.size()), random(2, m.size()), random(3, m.cols), random(4, m.cols))
		}
	})
}

func TestLayerNormOfLargeMean(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		x := slices.Repeat([]float32{9999, 10001}, 11)
		table.LayerNorm(x, x, nil, slices.Repeat([]float32{2}, len(x)), make([]float32, len(x)), 0)
		requireClose(t, exact, slices.Repeat([]float32{-2, 2}, 11), x)
	})
}

func TestCells(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for _, n := range slices.Concat(lengths, []int{long / 4}) {
			compare(t, table, mixed(8), func(table *Table, s [][]float32) {
				table.LSTMCell(s[0], s[1], s[1], s[2])
				table.GRUCell(s[3], s[3], s[4], s[5])
			}, random(0, n), random(1, n), random(2, 4*n), random(3, n), random(4, 3*n), random(5, 3*n))
		}
		saturated := []float32{infinity, -200, nan, -infinity, 200, 0, 1e30, -1e30, 0, infinity, -infinity, 0}
		compare(t, table, mixed(8), func(table *Table, s [][]float32) {
			table.LSTMCell(s[0], s[1], s[1], saturated)
			table.GRUCell(s[2], s[2], saturated, random(0, 9))
		}, random(0, 3), random(1, 3), random(2, 3))
	})
}
