package gemm

import (
	"slices"

	"github.com/kfrt/kfrt/internal/matrix"
)

// in16Bits returns a copy of packed weights at half the size, or nil if no 16-bit format holds them all exactly.
// That is so for float16 and bfloat16 models, and for many float32 files of models that were trained in 16 bits.
// The first thin product asks for it, so other models pay nothing.
func (w *Weights) in16Bits() *Weights {
	k, gains := w.Kernels.Narrowing()
	if !gains {
		return nil
	}
	narrow := NewWeights(k, nil, w.Depth, w.Cols)
	for _, narrow.format = range []matrix.Format{matrix.Float16, matrix.BFloat16} {
		if !w.fitsExactly(narrow.format) {
			continue
		}
		narrow.data = k.Memory.Floats(narrow.format.Floats(PackedLen(k, w.Depth, w.Cols)))
		narrow.fillFrom(w)
		return &narrow
	}
	return nil
}

func (w *Weights) fitsExactly(format matrix.Format) bool {
	const chunkLen = 1024
	narrow := make([]float32, format.Floats(chunkLen))
	wide := make([]float32, chunkLen)
	for chunk := range slices.Chunk(w.data[:PackedLen(w.Kernels, w.Depth, w.Cols)], chunkLen) {
		pairs := narrow[:format.Floats(len(chunk))]
		format.Narrow(w.Kernels.Vector, pairs, chunk)
		format.Widen(w.Kernels.Vector, wide[:len(chunk)], pairs)
		if !slices.Equal(wide[:len(chunk)], chunk) {
			return false
		}
	}
	return true
}

// fillFrom narrows float32 weights, whose panels may have other widths.
func (w *Weights) fillFrom(wide *Weights) {
	k := w.Kernels
	floats := make([]float32, w.Depth*k.PanelVectors()*k.Lanes)
	source := 0
	for panel := range w.Panels {
		first, cols := w.Span(panel)
		padded := k.Padded(cols)
		clear(floats)
		for done := 0; done < cols; {
			sourceFirst, sourceCols := wide.Span(source)
			skipped := first + done - sourceFirst
			data, stride := wide.From(sourceFirst, sourceCols, 0)
			part := Matrix{data[skipped:], w.Depth, min(sourceCols-skipped, cols-done), stride, 1}
			part.CopyTo(k, floats[done:], padded)
			done += part.Cols
			if skipped+part.Cols == sourceCols {
				source++
			}
		}
		pairs, stride := w.From(first, cols, 0)
		w.format.Narrow(k.Vector, pairs[:w.Depth*stride], floats[:w.Depth*padded])
	}
}
