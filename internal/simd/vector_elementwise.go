//go:build !noasm && (amd64 || arm64)

package simd

import "sync"

func (f unaryRoutine) plain(dst, src []float32)                    { f.apply(dst, src, 0, 0) }
func (f unaryRoutine) withAlpha(dst, src []float32, alpha float32) { f.apply(dst, src, alpha, 0) }

func (f unaryRoutine) apply(dst, src []float32, alpha, beta float32) {
	inPieces(len(dst), callElements, func(i, n int) { f(&dst[i], span(src, i, n), 1, n, 0, alpha, beta) })
}

func (r *routines) activator() func(kind Activation, alpha float32, x []float32, rows, cols, stride int) {
	byKind := [activationCount]unaryRoutine{
		Relu: r.clamp, Relu6: r.clamp, LeakyRelu: r.leakyRelu, Elu: r.elu, Sigmoid: r.sigmoid, HardSigmoid: r.hardSigmoid,
		Tanh: r.tanh, Swish: r.swish, HardSwish: r.hardSwish, Gelu: r.gelu, GeluTanh: r.geluTanh,
	}
	return func(kind Activation, alpha float32, x []float32, rows, cols, stride int) {
		var beta float32
		switch kind {
		case Identity:
			return
		case Relu:
			alpha, beta = 0, infinity
		case Relu6:
			alpha, beta = 0, 6
		}
		if stride == cols {
			rows, cols = min(rows, 1), rows*cols
		}
		inBlocks(rows, cols, func(row, col, rows, cols int) {
			first := block(x, row*stride+col, rows, cols, stride)
			byKind[kind](first, first, rows, cols, stride, alpha, beta)
		})
	}
}

func (f binaryRoutine) vectors(dst, a, b []float32) { f.apply(dst, a, b, 0) }

func (f binaryRoutine) apply(dst, a, b []float32, alpha float32) {
	inPieces(len(dst), callElements, func(i, n int) { f(&dst[i], span(a, i, n), span(b, i, n), 1, n, 0, 0, alpha) })
}

func (f binaryRoutine) forms(vectorScalar, scalarVector unaryRoutine) Binary {
	return Binary{
		Vectors:      f.vectors,
		VectorScalar: vectorScalar.withAlpha,
		ScalarVector: func(dst []float32, a float32, b []float32) { scalarVector.apply(dst, b, a, 0) },
		MatrixRow: func(dst, a, row []float32) {
			overRows(dst, row, nil, func(i, rows, cols int, row, _ *float32) {
				f(&dst[i], span(a, i, rows*cols), row, rows, cols, cols, 0, 0)
			})
		},
		RowMatrix: func(dst, row, b []float32) {
			overRows(dst, row, nil, func(i, rows, cols int, row, _ *float32) {
				f(&dst[i], row, span(b, i, rows*cols), rows, cols, 0, cols, 0)
			})
		},
	}
}

func (r *routines) applyScaleShift(dst, src, scale, shift []float32) {
	overRows(dst, scale, shift[:len(scale):len(shift)], func(i, rows, cols int, scale, shift *float32) {
		r.scaleShift(&dst[i], span(src, i, rows*cols), scale, shift, rows, cols)
	})
}

// Rows shorter than shortRow, such as the channels of an image, are taken rowCopies at a time, which
// makes whole vectors of them.
const (
	shortRow  = 32
	rowCopies = 16
)

var repeatedRows = sync.Pool{New: func() any { return new([2][shortRow * rowCopies]float32) }}

// overRows covers dst with calls on contiguous rows from element i on, passing the matching parts of
// one or two rows of operands. second is nil or as long as first.
func overRows(dst, first, second []float32, call func(i, rows, cols int, first, second *float32)) {
	cover := func(start, rows int, first, second []float32) {
		if second == nil {
			second = first
		}
		inBlocks(rows, len(first), func(row, col, rows, cols int) {
			call(start+row*len(first)+col, rows, cols, &first[col], &second[col])
		})
	}
	rows, cols := wholeRows(dst, len(first)), len(first)
	if cols >= shortRow || rows < 4*rowCopies {
		cover(0, rows, first, second)
		return
	}
	repeated := repeatedRows.Get().(*[2][shortRow * rowCopies]float32)
	for i := range rowCopies {
		copy(repeated[0][i*cols:], first)
		copy(repeated[1][i*cols:], second)
	}
	long := rowCopies * cols
	cover(0, rows/rowCopies, repeated[0][:long], repeated[1][:long])
	cover(rows/rowCopies*long, rows%rowCopies, first, second)
	repeatedRows.Put(repeated)
}
