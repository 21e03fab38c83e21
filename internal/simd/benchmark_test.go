package simd

import "testing"

// benchmark is a call on a matrix, with the bytes that it reads and writes for each element.
type benchmark struct {
	name  string
	bytes int
	call  func()
}

func benchmarks(t *Table, rows, cols int) []benchmark {
	n := rows * cols
	dst, a, b, row, pixels := make([]float32, n), random(0, n), random(1, n), random(2, cols), make([]uint8, n)
	taps := []int{0, cols, 2 * cols, 3 * cols}
	list := []benchmark{
		{"Add", 12, func() { t.Add.Vectors(dst, a, b) }},
		{"AddRow", 8, func() { t.Add.MatrixRow(dst, a, row) }},
		{"ScaleShift", 8, func() { t.ScaleShift(dst, a, row, row) }},
		{"Dot", 8, func() { t.Dot(a, b) }},
		{"Sum", 4, func() { t.ReduceSum.All(a) }},
		{"MaxRows", 4, func() { t.ReduceMax.Rows(dst[:rows], a, cols) }},
		{"SumColumns", 4, func() { t.ReduceSum.Columns(dst[:cols], a, rows, cols) }},
		{"Softmax", 8, func() { t.Softmax(dst, a, rows, cols, cols, 1) }},
		{"LayerNorm", 12, func() { t.LayerNorm(dst, a, b, row, row, 1e-5) }},
		{"LSTMCell", 7, func() { t.LSTMCell(dst[:n/4], dst[n/2:], a, b) }},
		{"GRUCell", 8, func() { t.GRUCell(dst[:n/4], a, a, b) }},
		{"MaxTaps", 5, func() { t.MaxTaps(dst[:n/4], a, taps, cols, 4*cols, 0) }},
		{"Transpose", 8, func() { t.Transpose(dst, a, rows, cols, rows, cols) }},
		{"Uint8ToFloat", 5, func() { t.Uint8ToFloat(dst, pixels) }},
	}
	for _, c := range unaryCases(t) {
		list = append(list, benchmark{c.name, 8, func() { c.routine(dst, a) }})
	}
	return list
}

// BenchmarkRoutines works on matrices that fit the second-level cache.
func BenchmarkRoutines(b *testing.B) {
	const rows, cols = 128, 128
	for _, table := range Available() {
		for _, c := range benchmarks(table, rows, cols) {
			b.Run(c.name+"/"+table.Name, func(b *testing.B) {
				for b.Loop() {
					c.call()
				}
				b.ReportMetric(float64(b.N)*float64(c.bytes*rows*cols)/float64(b.Elapsed().Nanoseconds()), "GB/s")
			})
		}
	}
}
