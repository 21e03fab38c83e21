package simd

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func binaryCases(t *Table) map[string]Binary {
	return map[string]Binary{
		"Add": t.Add, "Sub": t.Sub, "Mul": t.Mul, "Div": t.Div, "Max": t.Max, "Min": t.Min,
		"SquaredDifference": t.SquaredDifference,
	}
}

func TestBinaryForms(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for name := range binaryCases(table) {
			t.Run(name, func(t *testing.T) {
				for _, m := range shapes() {
					if m.size() > long && name != "Sub" {
						continue // all operators share the code that cuts long calls
					}
					matrix := random(0, m.size())
					compare(t, table, exact, func(table *Table, s [][]float32) {
						op, source, row := binaryCases(table)[name], s[0], s[1]
						op.MatrixRow(s[2], source, row)
						op.RowMatrix(s[3], row, s[3])
						op.VectorScalar(s[4], source, 1.5)
						op.ScalarVector(s[5], 1.5, source)
						op.Vectors(source, source, s[2])
					}, random(1, m.size()), random(2, m.cols), matrix, matrix, matrix, matrix)
				}
			})
		}
	})
}

func TestBinarySpecialValues(t *testing.T) {
	specials := []float32{nan, infinity, -infinity, 0, 1, -2}
	eachTable(t, func(t *testing.T, table *Table) {
		for name := range binaryCases(table) {
			for _, x := range specials {
				compare(t, table, exact, func(table *Table, s [][]float32) {
					op := binaryCases(table)[name]
					op.VectorScalar(s[0], s[0], x)
					op.ScalarVector(s[1], x, s[1])
					op.MatrixRow(s[2], s[2], []float32{x})
					op.RowMatrix(s[3], []float32{x}, s[3])
				}, specials, specials, specials, specials)
			}
		}
	})
}

func TestMultiplyAdds(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for _, m := range shapes() {
			matrix := random(0, m.size())
			compare(t, table, mixed(8), func(table *Table, s [][]float32) {
				table.ScaleShift(s[3], s[0], s[1], s[2])
				table.Axpy(s[4], s[0], 0.3)
				table.Lerp(s[5], s[0], s[5], 0.3)
			}, random(1, m.size()), random(2, m.cols), random(3, m.cols), matrix, matrix, matrix)
		}
	})
}

func TestShortSlicesPanic(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		full, short, row := make([]float32, 400), make([]float32, 399), make([]float32, 20)
		for name, call := range map[string]func(){
			"Exp":          func() { table.Exp(full, short) },
			"Activate":     func() { table.Activate(Relu, 0, short, 20, 20, 20) },
			"Vectors":      func() { table.Add.Vectors(full, full, short) },
			"MatrixRow":    func() { table.Add.MatrixRow(full, short, row) },
			"partial row":  func() { table.Add.RowMatrix(short, row, full) },
			"ScaleShift":   func() { table.ScaleShift(full, full, full, short) },
			"Dot":          func() { table.Dot(full, short) },
			"Rows":         func() { table.ReduceSum.Rows(row, short, 20) },
			"Columns":      func() { table.ReduceSum.Columns(row, short, 20, 20) },
			"stride":       func() { table.ReduceSum.Columns(row, full, 2, -1) },
			"Softmax":      func() { table.Softmax(short, full, 20, 20, 20, 1) },
			"LayerNorm":    func() { table.LayerNorm(full, full, short, row, row, 1) },
			"LSTMCell":     func() { table.LSTMCell(full[:100], full, full, short) },
			"GRUCell":      func() { table.GRUCell(full[:134], full, full, full) },
			"MaxTaps":      func() { table.MaxTaps(row, short, []int{0, 380}, 20, 0, 0) },
			"negative tap": func() { table.MaxTaps(row, full, []int{0, -1}, 20, 0, 0) },
			"Transpose":    func() { table.Transpose(short, full, 20, 20, 20, 20) },
			"Uint8ToFloat": func() { table.Uint8ToFloat(full, make([]uint8, 399)) },
		} {
			assert.Panics(t, call, name)
		}
	})
}

func TestRoutinesDoNotAllocate(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for _, b := range benchmarks(table, 64, 64) {
			assert.Zero(t, testing.AllocsPerRun(3, b.call), b.name)
		}
	})
}
