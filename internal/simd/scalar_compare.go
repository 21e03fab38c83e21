package simd

func lessGo(dst []bool, a, b []float32) {
	for i := range dst {
		dst[i] = flush(a[i]) < flush(b[i])
	}
}

func lessEqualGo(dst []bool, a, b []float32) {
	for i := range dst {
		dst[i] = flush(a[i]) <= flush(b[i])
	}
}

func equalGo(dst []bool, a, b []float32) {
	for i := range dst {
		dst[i] = flush(a[i]) == flush(b[i])
	}
}

func notEqualGo(dst []bool, a, b []float32) {
	for i := range dst {
		dst[i] = flush(a[i]) != flush(b[i])
	}
}

func chooseGo(dst []uint32, condition []bool, then, otherwise []uint32) {
	for i := range dst {
		chosen, preferred := otherwise[i], then[i]
		if condition[i] {
			chosen = preferred
		}
		dst[i] = chosen
	}
}
