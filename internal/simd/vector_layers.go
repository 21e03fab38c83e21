//go:build !noasm && (amd64 || arm64)

package simd

import "math"

func (r *routines) applySoftmax(dst, src []float32, rows, cols, stride int, scale float32) {
	if cols <= callElements {
		inBlocks(rows, cols, func(row, _, rows, cols int) {
			first := row * stride
			r.softmax(block(dst, first, rows, cols, stride), block(src, first, rows, cols, stride), rows, cols, stride, scale)
		})
		return
	}
	for row := range rows {
		out, in := dst[row*stride:][:cols], src[row*stride:][:cols]
		r.subAlpha.withAlpha(out, in, r.maxAll.largest(in))
		r.mulAlpha.withAlpha(out, out, scale)
		r.exp.plain(out, out)
		r.mulAlpha.withAlpha(out, out, 1/r.sumAll.sum(out))
	}
}

func (r *routines) applyLayerNorm(dst, src, residual, gamma, beta []float32, epsilon float32) {
	cols := len(gamma)
	rows := wholeRows(dst, cols)
	if cols <= callElements {
		inBlocks(rows, cols, func(row, _, rows, cols int) {
			first, count := row*cols, rows*cols
			var added *float32
			if len(residual) > 0 {
				added = span(residual, first, count)
			}
			r.layerNorm(&dst[first], span(src, first, count), added, &gamma[0], span(beta, 0, cols), rows, cols, float32(cols), epsilon)
		})
		return
	}
	if len(residual) > 0 {
		r.add.vectors(dst, src, residual)
		src = dst
	}
	for row := range rows {
		out, in := dst[row*cols:][:cols], src[row*cols:][:cols]
		r.subAlpha.withAlpha(out, in, r.sumAll.sum(in)/float32(cols))
		variance := r.applyDot(out, out) / float32(cols)
		r.mulAlpha.withAlpha(out, out, float32(1/math.Sqrt(float64(variance+epsilon))))
		r.applyScaleShift(out, out, gamma, beta)
	}
}

// cellElements is the units of one call to a cell, each of which takes several exponentials.
const cellElements = callElements / 4

func (r *routines) applyLSTMCell(h, c, cPrev, gates []float32) {
	units := len(h)
	inPieces(units, cellElements, func(i, n int) {
		r.lstmCell(&h[i], span(c, i, n), span(cPrev, i, n), span(gates, i, 3*units+n), n, units)
	})
}

func (r *routines) applyGRUCell(h, hPrev, x, recurrent []float32) {
	units := len(h)
	inPieces(units, cellElements, func(i, n int) {
		r.gruCell(&h[i], span(hPrev, i, n), span(x, i, 2*units+n), span(recurrent, i, 2*units+n), n, units)
	})
}
