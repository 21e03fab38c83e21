//go:build !noasm && (amd64 || arm64)

package simd

type transposer = func(dst, src []float32, rows, cols, dstStride, srcStride int)

// transposer covers a matrix with square tiles. At the edges, tiles step back to overlap the others.
func (r *routines) transposer(small transposer) transposer {
	const band = 128 // source rows whose cache lines and pages stay loaded across their columns
	side := r.lanes
	return func(dst, src []float32, rows, cols, dstStride, srcStride int) {
		if rows < side || cols < side {
			small(dst, src, rows, cols, dstStride, srcStride)
			return
		}
		block(src, 0, rows, cols, srcStride)
		block(dst, 0, cols, rows, dstStride)
		strip := func(row, height int) {
			inPieces(cols, side, func(col, width int) {
				col -= side - width
				r.transpose(&dst[col*dstStride+row], &src[row*srcStride+col], height/side, dstStride, srcStride)
			})
		}
		inPieces(rows-rows%side, band, strip)
		if rows%side != 0 {
			strip(rows-side, side)
		}
	}
}

// cast leaves the elements after the last whole vector to the twin, which gives the same bits.
func cast[To, From any](lanes int, routine func(*To, *From, int), twin func([]To, []From)) func([]To, []From) {
	return func(dst []To, src []From) {
		whole := len(dst) &^ (lanes - 1)
		inPieces(whole, callElements, func(i, n int) { routine(&dst[i], span(src, i, n), n/lanes) })
		twin(dst[whole:], src[whole:])
	}
}
