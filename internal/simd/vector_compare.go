//go:build !noasm && (amd64 || arm64)

package simd

// comparison leaves the elements after the last whole vector to the twin.
func (r *routines) comparison(routine comparisonRoutine, twin Comparison) Comparison {
	return func(dst []bool, a, b []float32) {
		whole := len(dst) &^ (r.lanes - 1)
		inPieces(whole, callElements, func(i, n int) { routine(&dst[i], span(a, i, n), span(b, i, n), n/r.lanes) })
		twin(dst[whole:], a[whole:], b[whole:])
	}
}

func (r *routines) applyChoose(dst []uint32, condition []bool, then, otherwise []uint32) {
	whole := len(dst) &^ (r.lanes - 1)
	inPieces(whole, callElements, func(i, n int) {
		r.choose(&dst[i], span(condition, i, n), span(then, i, n), span(otherwise, i, n), n/r.lanes)
	})
	chooseGo(dst[whole:], condition[whole:], then[whole:], otherwise[whole:])
}
