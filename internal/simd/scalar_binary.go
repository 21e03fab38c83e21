package simd

func binaryGo(vectors func(dst, a, b []float32), vectorScalar func(dst, a []float32, b float32), scalarVector func(dst []float32, a float32, b []float32)) Binary {
	return Binary{
		Vectors:      vectors,
		VectorScalar: vectorScalar,
		ScalarVector: scalarVector,
		MatrixRow: func(dst, a, row []float32) {
			for i := 0; i < len(dst); i += len(row) {
				vectors(dst[i:i+len(row)], a[i:], row)
			}
		},
		RowMatrix: func(dst, row, b []float32) {
			for i := 0; i < len(dst); i += len(row) {
				vectors(dst[i:i+len(row)], row, b[i:])
			}
		},
	}
}

// swapped derives the scalar-vector form of a commutative operator.
func swapped(vectorScalar func(dst, a []float32, b float32)) func(dst []float32, a float32, b []float32) {
	return func(dst []float32, a float32, b []float32) { vectorScalar(dst, b, a) }
}

func addGo(dst, a, b []float32) {
	b = b[:len(dst)]
	for i, x := range a[:len(dst)] {
		dst[i] = flush(flush(x) + flush(b[i]))
	}
}

func addScalarGo(dst, a []float32, b float32) {
	b = flush(b)
	for i, x := range a[:len(dst)] {
		dst[i] = flush(flush(x) + b)
	}
}

func subGo(dst, a, b []float32) {
	b = b[:len(dst)]
	for i, x := range a[:len(dst)] {
		dst[i] = flush(flush(x) - flush(b[i]))
	}
}

func subScalarGo(dst, a []float32, b float32) {
	b = flush(b)
	for i, x := range a[:len(dst)] {
		dst[i] = flush(flush(x) - b)
	}
}

func scalarSubGo(dst []float32, a float32, b []float32) {
	a = flush(a)
	for i, x := range b[:len(dst)] {
		dst[i] = flush(a - flush(x))
	}
}

func mulGo(dst, a, b []float32) {
	b = b[:len(dst)]
	for i, x := range a[:len(dst)] {
		dst[i] = flush(flush(x) * flush(b[i]))
	}
}

func mulScalarGo(dst, a []float32, b float32) {
	b = flush(b)
	for i, x := range a[:len(dst)] {
		dst[i] = flush(flush(x) * b)
	}
}

func divGo(dst, a, b []float32) {
	b = b[:len(dst)]
	for i, x := range a[:len(dst)] {
		dst[i] = flush(flush(x) / flush(b[i]))
	}
}

func divScalarGo(dst, a []float32, b float32) {
	b = flush(b)
	for i, x := range a[:len(dst)] {
		dst[i] = flush(flush(x) / b)
	}
}

func scalarDivGo(dst []float32, a float32, b []float32) {
	a = flush(a)
	for i, x := range b[:len(dst)] {
		dst[i] = flush(a / flush(x))
	}
}

func maxGo(dst, a, b []float32) {
	b = b[:len(dst)]
	for i, x := range a[:len(dst)] {
		dst[i] = max(x, b[i])
	}
}

func maxScalarGo(dst, a []float32, b float32) {
	for i, x := range a[:len(dst)] {
		dst[i] = max(x, b)
	}
}

func minGo(dst, a, b []float32) {
	b = b[:len(dst)]
	for i, x := range a[:len(dst)] {
		dst[i] = min(x, b[i])
	}
}

func minScalarGo(dst, a []float32, b float32) {
	for i, x := range a[:len(dst)] {
		dst[i] = min(x, b)
	}
}

func squaredDifferenceGo(dst, a, b []float32) {
	b = b[:len(dst)]
	for i, x := range a[:len(dst)] {
		dst[i] = flush((x - b[i]) * (x - b[i]))
	}
}

func squaredDifferenceScalarGo(dst, a []float32, b float32) {
	for i, x := range a[:len(dst)] {
		dst[i] = flush((x - b) * (x - b))
	}
}

func scaleShiftGo(dst, src, scale, shift []float32) {
	shift = shift[:len(scale)]
	for i := 0; i < len(dst); i += len(scale) {
		out, in := dst[i:i+len(scale)], src[i:i+len(scale)]
		for c, s := range scale {
			out[c] = flush(flush(in[c])*flush(s) + shift[c])
		}
	}
}

func affineGo(dst, src []float32, scale, shift float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = flush(flush(x)*flush(scale) + shift)
	}
}

func axpyGo(dst, x []float32, alpha float32) {
	for i, v := range x[:len(dst)] {
		dst[i] += alpha * v
	}
}

func lerpGo(dst, a, b []float32, t float32) {
	b = b[:len(dst)]
	for i, x := range a[:len(dst)] {
		dst[i] = x + (b[i]-x)*t
	}
}
