package quantize

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// Weights that were quantised have become floats by the time that a layer is fused, through whatever dequantising,
// transposing and reshaping the model does. Their levels are found again from the values. Ordinary weights miss
// every grid within their first few.

const (
	maxLevel = math.MaxUint8
	// gridTolerance is the relative error that rounding a step and a product to float32 explains.
	gridTolerance = 0x1p-21
)

// grid maps a level to (level - zero) * step.
type grid struct{ step, zero float32 }

// fitThroughZero finds the coarsest grid that holds some values and 0, and writes their levels.
func fitThroughZero(levels []uint8, values []float32) (grid, bool) {
	low := float64(min(slices.Min(values), 0))
	high := float64(max(slices.Max(values), 0))
	largest := max(high, -low)
	if largest == 0 {
		clear(levels)
		return grid{step: 1}, true
	}
	for steps := 1.0; steps <= maxLevel && rewrite.IsFinite(largest); steps++ {
		step := float64(float32(largest / steps))
		zero := math.Round(-low / step)
		if zero+math.Round(high/step) > maxLevel {
			break
		}
		if liesOn(levels, values, step, zero, 0) {
			return grid{float32(step), float32(zero)}, true
		}
	}
	return grid{}, false
}

// fitBetweenEnds is [fitThroughZero] for a grid that need not hold 0. Its tolerance is then relative to the range, so
// it asks for enough levels to rule out chance, and for equal values on each.
func fitBetweenEnds(levels []uint8, values []float32) (grid, bool) {
	const minLevels = 8
	low := float64(slices.Min(values))
	high := float64(slices.Max(values))
	for steps := minLevels - 1.0; steps <= maxLevel && high > low && rewrite.IsFinite(high-low); steps++ {
		step := float64(float32((high - low) / steps))
		zero := float64(float32(-low / step))
		if !liesOn(levels, values, step, zero, max(high, -low)) {
			continue
		}
		byLevel := map[uint8]float32{}
		for i, level := range levels {
			if other, isTaken := byLevel[level]; isTaken && other != values[i] {
				return grid{}, false
			}
			byLevel[level] = values[i]
		}
		return grid{float32(step), float32(zero)}, len(byLevel) >= minLevels
	}
	return grid{}, false
}

// liesOn writes levels until a value is off the grid, relative to its own magnitude or a larger one.
func liesOn(levels []uint8, values []float32, step, zero, magnitude float64) bool {
	perStep := 1 / step
	for i, value := range values {
		x := float64(value)
		level := math.RoundToEven(x*perStep + zero)
		if !(math.Abs((level-zero)*step-x) <= gridTolerance*max(math.Abs(x), magnitude)) || level < 0 || level > maxLevel {
			return false
		}
		levels[i] = uint8(level)
	}
	return true
}

func fitAnyGrid(levels []uint8, values []float32) (grid, bool) {
	if g, ok := fitThroughZero(levels, values); ok {
		return g, true
	}
	return fitBetweenEnds(levels, values)
}

// matrix is float32 weights as a product sees them.
type matrix struct {
	values       []float32
	depth, cols  int
	isTransposed bool
}

// column copies part of a column.
func (m matrix) column(dst []float32, row, col int) {
	if m.isTransposed {
		copy(dst, m.values[col*m.depth+row:])
		return
	}
	for i := range dst {
		dst[i] = m.values[(row+i)*m.cols+col]
	}
}

func (m matrix) rowMajor() []float32 {
	if !m.isTransposed {
		return m.values
	}
	values := make([]float32, len(m.values))
	simd.Best().Transpose(values, m.values, m.cols, m.depth, m.cols, m.depth)
	return values
}

// gridded is row-major levels, with a grid for each block of depths of each column.
type gridded struct {
	levels    []uint8
	grids     []grid
	blockSize int
}

type fitter func(levels []uint8, values []float32) (grid, bool)

// fitColumn reports whether each block of a column has a grid. It keeps the result in g, unless that has no levels.
func (m matrix) fitColumn(g *gridded, col int, fit fitter) bool {
	values := make([]float32, g.blockSize)
	levels := make([]uint8, g.blockSize)
	for row := 0; row < m.depth; row += g.blockSize {
		n := min(g.blockSize, m.depth-row)
		m.column(values[:n], row, col)
		found, ok := fit(levels[:n], values[:n])
		if !ok {
			return false
		}
		if g.levels == nil {
			continue
		}
		g.grids[row/g.blockSize*m.cols+col] = found
		for i, level := range levels[:n] {
			g.levels[(row+i)*m.cols+col] = level
		}
	}
	return true
}

// mayFit tries the first column and the last.
func (m matrix) mayFit(blockSize int, fit fitter) bool {
	probe := &gridded{blockSize: blockSize}
	return m.fitColumn(probe, 0, fit) && m.fitColumn(probe, m.cols-1, fit)
}

// fit returns nil unless each block of each column has a grid.
func (m matrix) fit(blockSize int, fit fitter) *gridded {
	if !m.mayFit(blockSize, fit) {
		return nil
	}
	blocks := (m.depth + blockSize - 1) / blockSize
	g := &gridded{make([]uint8, len(m.values)), make([]grid, blocks*m.cols), blockSize}
	for col := range m.cols {
		if !m.fitColumn(g, col, fit) {
			return nil
		}
	}
	return g
}
