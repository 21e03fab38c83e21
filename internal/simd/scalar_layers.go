package simd

import "math"

func softmaxGo(dst, src []float32, rows, cols, stride int, scale float32) {
	if cols == 0 {
		return
	}
	for r := range rows {
		out, in := dst[r*stride:][:cols], src[r*stride:][:cols]
		largest := maxAllGo(in)
		for i, x := range in {
			out[i] = float32(math.Exp(float64((x - largest) * scale)))
		}
		mulScalarGo(out, out, 1/sumAllGo(out))
	}
}

func layerNormGo(dst, src, residual, gamma, beta []float32, epsilon float32) {
	if len(residual) > 0 {
		addGo(dst, src, residual)
		src = dst
	}
	cols := len(gamma)
	for i := 0; i < len(dst); i += cols {
		row := dst[i : i+cols]
		subScalarGo(row, src[i:], sumAllGo(src[i:i+cols])/float32(cols))
		variance := dotGo(row, row) / float32(cols)
		scale := float32(1 / math.Sqrt(float64(variance+epsilon)))
		for c, x := range row {
			row[c] = x*scale*gamma[c] + beta[c]
		}
	}
}

func lstmCellGo(h, c, cPrev, gates []float32) {
	n := len(h)
	for j := range h {
		state := sigmoid(gates[n+j])*cPrev[j] + sigmoid(gates[j])*tanh(gates[2*n+j])
		h[j], c[j] = sigmoid(gates[3*n+j])*tanh(state), state
	}
}

func gruCellGo(h, hPrev, x, recurrent []float32) {
	n := len(h)
	for j := range h {
		update := sigmoid(x[j] + recurrent[j])
		reset := sigmoid(x[n+j] + recurrent[n+j])
		candidate := tanh(x[2*n+j] + reset*recurrent[2*n+j])
		h[j] = candidate + update*(hPrev[j]-candidate)
	}
}
