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
	// Inputs have a mean, above all after a ReLU, which multiplies the sum of a column's rounding errors. Moving the
	// threshold a little tips the weights that are nearest a tie, until that sum is about 0.
	levels = make([]int8, len(weights))
	nudges := make([]float32, len(bounds))
	depth := float32(len(weights) / len(bounds))
	for col, excess := range roundColumns(levels, weights, factors, nudges) {
		nudges[col] = min(max(-excess/depth, -maxNudge), maxNudge)
	}
	roundColumns(levels, weights, factors, nudges)
	return levels, scales, true
}

// maxNudge keeps four rounding errors below 3, and so their sum within the room that [Kernels.Round] leaves.
const maxNudge = 0.2

// roundColumns writes round(weight·factor + nudge), and returns the sum of each column's rounding errors.
func roundColumns(levels []int8, weights, factors, nudges []float32) (excess []float32) {
	// Adding rounder leaves the nearest integer in the low bits.
	const rounder = 3 << 22
	vectors := simd.Best()
	cols := len(factors)
	excess = make([]float32, cols)
	exact := make([]float32, cols)
	rounded := make([]float32, cols)
	for first := 0; first < len(weights); first += cols {
		vectors.ScaleShift(exact, weights[first:][:cols], factors, nudges)
		vectors.Add.VectorScalar(rounded, exact, rounder)
		to := levels[first:][:cols]
		for col, x := range rounded {
			to[col] = int8(math.Float32bits(x))
		}
		vectors.Sub.VectorScalar(rounded, rounded, rounder)
		vectors.Sub.Vectors(rounded, rounded, exact)
		vectors.Add.Vectors(excess, excess, rounded)
	}
	return excess
}
