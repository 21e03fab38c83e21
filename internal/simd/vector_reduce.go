//go:build !noasm && (amd64 || arm64)

package simd

import "slices"

func (f allRoutine) sum(x []float32) float32 {
	var total float64
	inPieces(len(x), callElements, func(i, n int) { total += float64(f(&x[i], n)) })
	return float32(total)
}

func (f allRoutine) largest(x []float32) float32 {
	result := -infinity
	inPieces(len(x), callElements, func(i, n int) { result = max(result, f(&x[i], n)) })
	return result
}

func (f allRoutine) smallest(x []float32) float32 {
	result := infinity
	inPieces(len(x), callElements, func(i, n int) { result = min(result, f(&x[i], n)) })
	return result
}

func (r *routines) applyDot(a, b []float32) float32 {
	var total float64
	inPieces(len(a), callElements, func(i, n int) { total += float64(r.dot(&a[i], span(b, i, n), n)) })
	return float32(total)
}

func (r *routines) applyDotRows(dst, matrix, vector []float32, stride int) {
	cols := len(vector)
	if cols == 0 || cols > callElements {
		for row := range dst {
			dst[row] = r.applyDot(vector, matrix[row*stride:])
		}
		return
	}
	inPieces(len(dst), rowsPerCall(cols), func(row, rows int) {
		r.dotRows(&dst[row], block(matrix, row*stride, rows, cols, stride), &vector[0], rows, cols, stride)
	})
}

func (r *routines) applyAddRows(dst, src, weights []float32, to, from []int, cols int) {
	to, from = to[:len(weights)], from[:len(weights)]
	lastTo, lastFrom := len(dst)-cols, len(src)-cols
	for i := range weights {
		if to[i]|from[i] < 0 || to[i] > lastTo || from[i] > lastFrom {
			panic("simd: a row lies outside its slice")
		}
	}
	inBlocks(len(weights), cols, func(row, col, rows, cols int) {
		r.addRows(&dst[col], &src[col], &weights[row], &to[row], &from[row], rows, cols)
	})
}

func reduction(all func(x []float32) float32, byRow rowsRoutine, byColumn columnsRoutine) Reduction {
	return Reduction{
		All: all,
		Rows: func(dst, src []float32, cols int) {
			if cols <= 0 || cols > callElements {
				foldRows(all, dst, src, cols)
				return
			}
			inPieces(len(dst), rowsPerCall(cols), func(row, rows int) {
				byRow(&dst[row], span(src, row*cols, rows*cols), rows, cols)
			})
		},
		Columns: byColumn.apply,
	}
}

func (f columnsRoutine) apply(acc, src []float32, rows, stride int) {
	// A band is wide enough to stream from memory, and narrow enough that a call takes many rows.
	const band = 2048
	inPieces(len(acc), band, func(col, cols int) {
		inPieces(rows, rowsPerCall(cols), func(row, rows int) {
			f(&acc[col], block(src, row*stride+col, rows, cols, stride), rows, cols, stride)
		})
	})
}

func (r *routines) applyMaxTaps(dst, src []float32, taps []int, channels, step int, floor float32) {
	if len(taps) > callElements {
		maxTapsGo(dst, src, taps, channels, step, floor)
		return
	}
	r.maxTaps.apply(dst, src, taps, channels, step, floor)
}

func (r *routines) applySumTaps(dst, src []float32, taps []int, channels, step int, scale float32) {
	if len(taps) > callElements {
		foldTaps(r.add.vectors, dst, src, taps, channels, step)
		r.mulAlpha.withAlpha(dst, dst, scale)
		return
	}
	r.sumTaps.apply(dst, src, taps, channels, step, scale)
}

func (f tapsRoutine) apply(dst, src []float32, taps []int, channels, step int, alpha float32) {
	pixels := wholeRows(dst, channels)
	if pixels == 0 {
		return
	}
	block(src, slices.Min(taps), pixels, channels, step)
	block(src, slices.Max(taps), pixels, channels, step)
	const widestVector = 16
	band := min(channels, widestVector*rowsPerCall(widestVector*len(taps)))
	inPieces(channels, band, func(channel, width int) {
		perCall := 1 // a call steps through dst by its width
		if width == channels {
			perCall = rowsPerCall(max(width, widestVector) * len(taps))
		}
		inPieces(pixels, perCall, func(pixel, pixels int) {
			f(&dst[pixel*channels+channel], &src[pixel*step+channel], &taps[0], len(taps), pixels, width, step, alpha)
		})
	})
}
