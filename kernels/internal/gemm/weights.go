// Package gemm multiplies float32 matrices on the host's threads.
//
// The right operand is cut into panels a few vectors wide, each packed so that the tiles of package matrix
// read it in order; the left one is read where it lies. A task is one block of rows by one panel, both small
// enough for the second-level cache. While it runs it prefetches the next panel, because in a whole model
// the weights are never still in the cache from the last call.
package gemm

import (
	"sync"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
)

// Matrix is a view of floats. Its strides count elements.
type Matrix struct {
	Data                             []float32
	Rows, Cols, RowStride, ColStride int
}

// RowMajor views data as a dense matrix.
func RowMajor(data []float32, rows, cols int) Matrix { return Matrix{data, rows, cols, cols, 1} }

// Transposed swaps rows and columns.
func (m Matrix) Transposed() Matrix { return Matrix{m.Data, m.Cols, m.Rows, m.ColStride, m.RowStride} }

// HasDenseRows reports whether the elements of a row are neighbours.
func (m Matrix) HasDenseRows() bool { return m.ColStride == 1 || m.Cols <= 1 }

// CopyTo writes m in row-major order, with the given stride between rows.
func (m Matrix) CopyTo(k *matrix.Kernels, dst []float32, stride int) {
	switch {
	case m.Rows == 0 || m.Cols == 0:
	case m.HasDenseRows():
		for i := range m.Rows {
			copy(dst[i*stride:], m.Data[i*m.RowStride:][:m.Cols])
		}
	case m.RowStride == 1:
		k.Vector.Transpose(dst, m.Data, m.Cols, m.Rows, stride, m.ColStride)
	default:
		for i := range m.Rows {
			row, at := dst[i*stride:][:m.Cols], i*m.RowStride
			for j := range row {
				row[j] = m.Data[at]
				at += m.ColStride
			}
		}
	}
}

// Weights is the right operand of a product, in a form that tiles can read.
type Weights struct {
	Kernels     *matrix.Kernels
	Depth, Cols int
	// Panels counts the panels. The first wide of them are one vector wider than the others' narrow.
	Panels       int
	wide, narrow int
	data         []float32
	// packedDepth is Depth, unless these are some rows of deeper weights, from firstRow on.
	packedDepth, firstRow int
	// rowStride is that of a matrix that is read in place, and 0 for a packed one.
	rowStride int
	format    matrix.Format
	// narrowed is nil, or gives the same weights in 16 bits if they lose nothing by it.
	narrowed func() *Weights
	// paired is nil, or gives what paired products need to know, if the values suit them.
	paired func() *pairing
}

// NewWeights lays packed weights out in memory, which holds [PackedLen] floats, and leaves them unset.
func NewWeights(k *matrix.Kernels, memory []float32, depth, cols int) Weights {
	return inPanels(k, memory, depth, cols, k.PanelVectors())
}

func inPanels(k *matrix.Kernels, memory []float32, depth, cols, panelVectors int) Weights {
	w := Weights{Kernels: k, Depth: depth, Cols: cols, data: memory, packedDepth: depth}
	if vectors := k.Vectors(cols); vectors > 0 {
		w.Panels = (vectors + panelVectors - 1) / panelVectors
		w.wide, w.narrow = vectors%w.Panels, vectors/w.Panels
	}
	return w
}

// PackedLen returns how many floats a packed matrix takes.
func PackedLen(k *matrix.Kernels, depth, cols int) int { return depth * k.Padded(cols) }

// Span returns the first column of a panel, and its count of columns.
func (w *Weights) Span(panel int) (first, cols int) {
	first = (panel*w.narrow + min(panel, w.wide)) * w.Kernels.Lanes
	cols = w.narrow * w.Kernels.Lanes
	if panel < w.wide {
		cols += w.Kernels.Lanes
	}
	return first, min(cols, w.Cols-first)
}

// endOfEqualPanels returns the first panel after one that may have another count of columns.
func (w *Weights) endOfEqualPanels(panel int) int {
	switch {
	case panel < w.wide:
		return w.wide
	case panel < w.Panels-1 && w.Cols != w.Kernels.Padded(w.Cols):
		return w.Panels - 1
	}
	return w.Panels
}

// From returns the memory of the panel with that span from a row on, and the stride between its rows.
func (w *Weights) From(first, cols, row int) (data []float32, stride int) {
	row += w.firstRow
	if w.rowStride != 0 {
		return w.data[row*w.rowStride+first:], w.rowStride
	}
	stride = w.Kernels.Padded(cols)
	return w.data[w.format.Floats(first*w.packedDepth+row*stride):], w.format.Floats(stride)
}

// Rows returns the weights from row lo up to hi, in the same memory.
func (w Weights) Rows(lo, hi int) Weights {
	w.narrowed, w.paired = nil, nil
	w.firstRow += lo
	w.Depth = hi - lo
	return w
}

// fillPanel fills one panel from b, multiplying each column by its scale unless that is empty.
func (w *Weights) fillPanel(panel int, b Matrix, scale []float32) {
	first, cols := w.Span(panel)
	dst, stride := w.From(first, cols, 0)
	dst = dst[:w.Depth*stride]
	if cols < stride {
		clear(dst)
	}
	b.Data, b.Cols = b.Data[first*b.ColStride:], cols
	b.CopyTo(w.Kernels, dst, stride)
	if len(scale) > 0 {
		factors := make([]float32, stride)
		copy(factors, scale[first:first+cols])
		w.Kernels.Vector.Mul.MatrixRow(dst, dst, factors)
	}
}

// Fill fills every panel.
func (w *Weights) Fill(b Matrix, scale []float32) {
	if w.Depth == 0 {
		return
	}
	for panel := range w.Panels {
		w.fillPanel(panel, b, scale)
	}
}

// Pack copies b into new memory, multiplying each column by its scale unless that is empty.
func Pack(k *matrix.Kernels, b Matrix, scale []float32) Weights {
	if !k.Pairs || !repaysPairing(b.Rows, b.Cols) {
		return PackPlain(k, b, scale)
	}
	w := packInPanels(k, b, scale, k.Vectors(matrix.PairedCols))
	w.paired = sync.OnceValue(w.survey)
	return *w
}

// PackPlain is [Pack] for weights that no paired product will use.
func PackPlain(k *matrix.Kernels, b Matrix, scale []float32) Weights {
	return *packInPanels(k, b, scale, k.PanelVectors())
}

func packInPanels(k *matrix.Kernels, b Matrix, scale []float32, panelVectors int) *Weights {
	w := inPanels(k, k.Memory.Floats(PackedLen(k, b.Rows, b.Cols)), b.Rows, b.Cols, panelVectors)
	w.Fill(b, scale)
	w.narrowed = sync.OnceValue(w.in16Bits)
	return &w
}

// ReadsInPlace reports whether a product with that many rows should read b where it lies. That takes whole
// vectors, and pays when b is read only a few times or is small.
func ReadsInPlace(k *matrix.Kernels, b Matrix, rows int) bool {
	const fewRows, smallLen, cacheWayFloats = 16, 64 << 10, 256
	return b.ColStride == 1 && b.Cols%k.Lanes == 0 && b.Rows > 0 && b.RowStride > 0 &&
		(rows <= fewRows || b.Rows*b.RowStride <= smallLen && b.RowStride%cacheWayFloats != 0)
}

// Borrow readies b for one product on the calling goroutine: in place if memory is empty, and otherwise
// packed into it.
func Borrow(k *matrix.Kernels, memory []float32, b Matrix) Weights {
	w := NewWeights(k, memory, b.Rows, b.Cols)
	if len(memory) > 0 {
		w.Fill(b, nil)
	} else if b.Rows > 0 {
		w.data, w.rowStride = b.Data, b.RowStride
	}
	return w
}

// BorrowInParallel is [Borrow] on the host's threads, with a scale for the columns if it packs.
func BorrowInParallel(ctx *fallback.OpKernelContext, k *matrix.Kernels, memory []float32, b Matrix, scale []float32) (Weights, error) {
	if len(memory) == 0 {
		return Borrow(k, nil, b), nil
	}
	w := NewWeights(k, memory, b.Rows, b.Cols)
	return w, fallback.Parallel(ctx, w.Panels, float64(b.Rows*w.narrow*k.Lanes)*CopyCost, packJob{w, b, scale})
}

// Temporary readies b for a product with that many rows. The result lasts until Compute returns.
func Temporary(ctx *fallback.OpKernelContext, k *matrix.Kernels, b Matrix, scale []float32, rows int) (w Weights, err error) {
	var memory []float32
	if len(scale) > 0 || !ReadsInPlace(k, b, rows) {
		if memory, err = fallback.Scratch[float32](ctx, PackedLen(k, b.Rows, b.Cols)); err != nil {
			return w, err
		}
	}
	return BorrowInParallel(ctx, k, memory, b, scale)
}

// CopyCost is roughly the nanoseconds that it takes to move one float.
const CopyCost = 0.15

type packJob struct {
	weights Weights
	b       Matrix
	scale   []float32
}

func (j packJob) Run(_, lo, hi int) {
	for panel := lo; panel < hi; panel++ {
		j.weights.fillPanel(panel, j.b, j.scale)
	}
}
