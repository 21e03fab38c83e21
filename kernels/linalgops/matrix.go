package linalgops

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/kfrt/kfrt/tensor"
)

// number is a type in which the work is done.
type number interface{ float64 | complex128 }

// matrix is dense and row-major.
type matrix[W number] struct {
	rows, cols int
	data       []W
}

func newMatrix[W number](rows, cols int) matrix[W] {
	return matrix[W]{rows, cols, make([]W, rows*cols)}
}

func identity[W number](rows, cols int) matrix[W] {
	m := newMatrix[W](rows, cols)
	for i := range min(rows, cols) {
		m.row(i)[i] = 1
	}
	return m
}

// column turns real numbers into a matrix of one column.
func column[W number](values ...float64) matrix[W] {
	m := newMatrix[W](len(values), 1)
	for i, v := range values {
		m.data[i] = fromReal[W](v)
	}
	return m
}

func (m matrix[W]) row(i int) []W { return m.data[i*m.cols:][:m.cols] }

func (m matrix[W]) swapRows(i, j int) {
	first, second := m.row(i), m.row(j)
	for col := range first {
		first[col], second[col] = second[col], first[col]
	}
}

// adjoint returns the conjugate transpose.
func (m matrix[W]) adjoint() matrix[W] {
	t := newMatrix[W](m.cols, m.rows)
	for i := range m.rows {
		for j, v := range m.row(i) {
			t.data[j*t.cols+i] = v
		}
	}
	if values, ok := any(t.data).([]complex128); ok {
		for i, v := range values {
			values[i] = cmplx.Conj(v)
		}
	}
	return t
}

// upperRows returns the first rows of m, having cleared what lies below their diagonal.
func (m matrix[W]) upperRows(rows int) matrix[W] {
	for i := range rows {
		clear(m.row(i)[:min(i, m.cols)])
	}
	return matrix[W]{rows, m.cols, m.data[:rows*m.cols]}
}

func (m matrix[W]) clearAboveDiagonal() {
	for i := range m.rows {
		clear(m.row(i)[i+1:])
	}
}

func (m matrix[W]) hasZeroOnDiagonal() bool {
	for i := range m.rows {
		if m.row(i)[i] == 0 {
			return true
		}
	}
	return false
}

func (m matrix[W]) isFinite() bool {
	return !slices.ContainsFunc(m.data, func(v W) bool { return v*0 != 0 })
}

func fromReal[W number](v float64) W {
	if w, ok := any(v).(W); ok {
		return w
	}
	return any(complex(v, 0)).(W)
}

func magnitude[W number](v W) float64 {
	if z, ok := any(v).(complex128); ok {
		return cmplx.Abs(z)
	}
	return math.Abs(any(v).(float64))
}

// load returns a copy of one matrix of a batch.
func load[W number](batch *tensor.Tensor, index int) matrix[W] {
	m := newMatrix[W](batch.Dim(-2), batch.Dim(-1))
	lo, hi := index*len(m.data), (index+1)*len(m.data)
	switch batch.DType() {
	case tensor.Float32:
		convertReals(any(m.data).([]float64), tensor.Flat[float32](batch)[lo:hi])
	case tensor.Complex64:
		convertComplexes(any(m.data).([]complex128), tensor.Flat[complex64](batch)[lo:hi])
	default:
		copy(m.data, tensor.Flat[W](batch)[lo:hi])
	}
	return m
}

// store makes m one member of a batch.
func (m matrix[W]) store(batch *tensor.Tensor, index int) {
	start := index * len(m.data)
	switch batch.DType() {
	case tensor.Float32:
		convertReals(tensor.Flat[float32](batch)[start:], any(m.data).([]float64))
	case tensor.Complex64:
		convertComplexes(tensor.Flat[complex64](batch)[start:], any(m.data).([]complex128))
	default:
		copy(tensor.Flat[W](batch)[start:], m.data)
	}
}

func convertReals[D, S tensor.Float](dst []D, src []S) {
	for i, v := range src {
		dst[i] = D(v)
	}
}

func convertComplexes[D, S tensor.Complex](dst []D, src []S) {
	for i, v := range src {
		dst[i] = D(v)
	}
}
