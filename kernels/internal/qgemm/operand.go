package qgemm

import (
	"unsafe"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/qmatrix"
)

// Input is activations as a layer gets them: floats, or else levels.
type Input struct {
	Floats []float32
	// Epsilon, if positive, has each row of floats centred on the middle level.
	Epsilon float32

	Levels []uint8
	// IsSigned marks levels that are int8. Zero is then 128 higher than their zero point.
	IsSigned bool
	Zero     uint8
	Scale    float32
}

// Operand is the left operand of a product, which lasts until Compute returns.
type Operand struct {
	// data holds bytes or words, as the weights' form wants.
	data []byte
	Rows []qmatrix.Row
	taps []int
}

var oneTap = []int{0}

// Roughly the nanoseconds that preparing takes.
const (
	floatCost = 0.12
	levelCost = 0.03
	rowCost   = 2
	// measuredRowCost is that of finding a row's scale.
	measuredRowCost = 15
)

// cachedFloats is how many floats stay in the first-level cache between measuring and rounding them.
const cachedFloats = 4096

func scratchRows(ctx *fallback.OpKernelContext, n int) ([]qmatrix.Row, error) {
	const wordsPerRow = int(unsafe.Sizeof(qmatrix.Row{})+7) / 8
	words, err := fallback.Scratch[int64](ctx, n*wordsPerRow)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*qmatrix.Row)(unsafe.Pointer(unsafe.SliceData(words))), n), nil
}

// buffers is where prepared activations go. Tiles read up to a step past the last.
type buffers struct {
	kernels *qmatrix.Kernels
	// words is empty unless the form wants them.
	levels, words []byte
	// isInPlace is set if the levels are the input's own.
	isInPlace bool
}

// newBuffers makes room for n levels. If isAsRead, the input's levels are already laid out as they will be read.
func newBuffers(ctx *fallback.OpKernelContext, k *qmatrix.Kernels, form qmatrix.Form, in *Input, n int, isAsRead bool) (b buffers, err error) {
	b = buffers{kernels: k, levels: in.Levels, isInPlace: isAsRead && in.Floats == nil && !in.IsSigned}
	if !b.isInPlace {
		b.levels, err = fallback.Scratch[byte](ctx, n+qmatrix.StepDepth)
	}
	if err == nil && form == qmatrix.Words {
		b.words, err = fallback.Scratch[byte](ctx, 2*(n+qmatrix.StepDepth))
	}
	return b, err
}

// copyLevels copies n of the input's levels.
func (b *buffers) copyLevels(to int, in *Input, from, n int) {
	if in.IsSigned {
		qmatrix.Flip(b.levels[to:], in.Levels[from:][:n])
	} else if !b.isInPlace {
		copy(b.levels[to:], in.Levels[from:][:n])
	}
}

// widen completes the levels from lo up to hi.
func (b *buffers) widen(lo, hi int) {
	if b.words != nil {
		b.kernels.Widen(b.words[2*lo:], b.levels[lo:hi])
	}
}

func (b *buffers) data() []byte {
	if b.words != nil {
		return b.words
	}
	return b.levels
}

// cost returns the nanoseconds of preparing n activations.
func (in *Input) cost(n int) float64 {
	if in.Floats != nil {
		return measuredRowCost + floatCost*float64(n)
	}
	return rowCost + levelCost*float64(n)
}

// Matrix prepares dense rows, which are not empty, for weights of one tap. Floats get a scale for each row.
func (w *Weights) Matrix(ctx *fallback.OpKernelContext, in Input, rows int) (Operand, error) {
	table, err := scratchRows(ctx, rows)
	if err != nil {
		return Operand{}, err
	}
	b, err := newBuffers(ctx, w.Kernels, w.Form, &in, rows*w.Run, w.Run%qmatrix.StepDepth == 0)
	if err != nil {
		return Operand{}, err
	}
	cost := in.cost(w.Run)
	if b.isInPlace && b.words == nil {
		cost = rowCost
	}
	return Operand{b.data(), table, oneTap}, fallback.Parallel(ctx, rows, cost, matrixJob{b, in, table, w.Run})
}

type matrixJob struct {
	buffers
	in   Input
	rows []qmatrix.Row
	cols int
}

func (j matrixJob) Run(_, lo, hi int) {
	block := max(cachedFloats/j.cols, 1)
	for first := lo; first < hi; first += block {
		rows := j.rows[first:min(first+block, hi)]
		start := first * j.cols
		for i := range rows {
			rows[i] = qmatrix.Row{Offset: start + i*j.cols, Zero: int32(j.in.Zero), Scale: j.in.Scale}
		}
		if j.in.Floats != nil {
			j.quantize(rows, j.in.Floats[start:])
		} else {
			j.copyLevels(start, &j.in, start, len(rows)*j.cols)
		}
		j.widen(start, start+len(rows)*j.cols)
	}
}

func (j *matrixJob) quantize(rows []qmatrix.Row, floats []float32) {
	j.kernels.Measure(rows, floats, j.cols)
	for i := range rows {
		row := &rows[i]
		if j.in.Epsilon > 0 {
			row.Center(row.Range(), j.in.Epsilon)
		} else {
			row.Spread(row.Range())
		}
	}
	j.kernels.Quantize(j.levels, rows, floats, j.cols)
}
