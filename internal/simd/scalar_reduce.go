package simd

import "math"

var infinity = float32(math.Inf(1))

func reductionGo(all func(x []float32) float32, vectors func(dst, a, b []float32)) Reduction {
	return Reduction{
		All:  all,
		Rows: func(dst, src []float32, cols int) { foldRows(all, dst, src, cols) },
		Columns: func(acc, src []float32, rows, stride int) {
			if len(acc) == 0 {
				return
			}
			for r := range rows {
				vectors(acc, acc, src[r*stride:])
			}
		},
	}
}

func foldRows(all func(x []float32) float32, dst, src []float32, cols int) {
	for r := range dst {
		dst[r] = all(src[r*cols:][:cols])
	}
}

// sumAllGo accumulates in float64, because one float32 accumulator would be far less accurate than
// the many lanes of the vector routines.
func sumAllGo(x []float32) float32 {
	var sum float64
	for _, v := range x {
		sum += float64(v)
	}
	return float32(sum)
}

func maxAllGo(x []float32) float32 {
	m := -infinity
	for _, v := range x {
		m = max(m, v)
	}
	return m
}

func minAllGo(x []float32) float32 {
	m := infinity
	for _, v := range x {
		m = min(m, v)
	}
	return m
}

func dotGo(a, b []float32) float32 {
	var sum float64
	for i, v := range b[:len(a)] {
		sum += float64(a[i]) * float64(v)
	}
	return float32(sum)
}

func dotRowsGo(dst, matrix, vector []float32, stride int) {
	for r := range dst {
		dst[r] = dotGo(vector, matrix[r*stride:])
	}
}

func addRowsGo(dst, src, weights []float32, to, from []int, cols int) {
	for i, weight := range weights {
		axpyGo(dst[to[i]:][:cols], src[from[i]:], weight)
	}
}

func maxTapsGo(dst, src []float32, taps []int, channels, step int, floor float32) {
	for origin := 0; len(dst) > 0; origin += step {
		pixel := dst[:channels]
		for c := range pixel {
			pixel[c] = floor
		}
		for _, tap := range taps {
			for c, x := range src[origin+tap:][:channels] {
				if x == x { // NaN is rare, so this branch costs less than one on x > pixel[c].
					pixel[c] = max(pixel[c], x)
				}
			}
		}
		dst = dst[channels:]
	}
}

func sumTapsGo(dst, src []float32, taps []int, channels, step int, scale float32) {
	foldTaps(addGo, dst, src, taps, channels, step)
	mulScalarGo(dst, dst, scale)
}

func foldTaps(vectors func(dst, a, b []float32), dst, src []float32, taps []int, channels, step int) {
	for origin := 0; len(dst) > 0; origin += step {
		pixel := dst[:channels]
		copy(pixel, src[origin+taps[0]:][:channels])
		for _, tap := range taps[1:] {
			vectors(pixel, pixel, src[origin+tap:])
		}
		dst = dst[channels:]
	}
}
