package qmatrix

import (
	"math"

	"github.com/kfrt/kfrt/internal/simd"
)

// Round turns weights into levels with a scale for each column, as fine as the fastest form allows. It reports
// false if a weight is not finite.
func (k *Kernels) Round(weights []float32, layout Layout) (levels []int8, scales []float32, ok bool) {
	if k.forms[0] != Quads {
		return RoundFully(weights, layout.Cols)
	}
	const roundingRoom = 2 // Each of the four may round up by a half.
	return roundWithin(weights, quadBounds(weights, layout), maxShortSum-roundingRoom)
}

// RoundFully is [Kernels.Round] to all 8 bits.
func RoundFully(weights []float32, cols int) (levels []int8, scales []float32, ok bool) {
	vectors := simd.Best()
	bounds := make([]float32, cols)
	lows := make([]float32, cols)
	vectors.ReduceMax.Columns(bounds, weights, len(weights)/cols, cols)
	vectors.ReduceMin.Columns(lows, weights, len(weights)/cols, cols)
	vectors.Neg(lows, lows)
	vectors.Max.Vectors(bounds, bounds, lows)
	return roundWithin(weights, bounds, math.MaxInt8)
}

// quadBounds returns, for each column, the largest sum of weights of one sign that the form Quads adds in 16 bits.
func quadBounds(weights []float32, layout Layout) []float32 {
	vectors := simd.Best()
	row := func() []float32 { return make([]float32, layout.Cols) }
	bounds, zeros, sum, magnitude, term := row(), row(), row(), row(), row()
	layout.eachStep(func(_, first, rows int) {
		step := stepRows(weights, zeros, first, rows)
		for _, quad := range quadRows {
			clear(sum)
			clear(magnitude)
			for _, i := range quad {
				vectors.Axpy(sum, step[i], 0.5)
				vectors.Abs(term, step[i])
				vectors.Axpy(magnitude, term, 0.5)
			}
			vectors.Abs(sum, sum)
			vectors.Add.Vectors(sum, sum, magnitude)
			vectors.Max.Vectors(bounds, bounds, sum)
		}
	})
	return bounds
}

// roundWithin maps each column's bound to a level.
func roundWithin(weights, bounds []float32, level float32) (levels []int8, scales []float32, ok bool) {
	scales = make([]float32, len(bounds))
	factors := make([]float32, len(bounds))
	for col, bound := range bounds {
		if !(bound <= math.MaxFloat32) {
			return nil, nil, false
		}
		scales[col] = max(bound/level, smallestScale)
		factors[col] = 1 / scales[col]
	}
	// Adding rounder leaves the nearest integer in the low bits.
	const rounder = 3 << 22
	levels = make([]int8, len(weights))
	for first := 0; first < len(weights); first += len(factors) {
		to := levels[first:][:len(factors)]
		for col, weight := range weights[first:][:len(factors)] {
			to[col] = int8(math.Float32bits(weight*factors[col] + rounder))
		}
	}
	return levels, scales, true
}
