// Package qgemm multiplies and convolves 8-bit integers on the host's threads.
//
// A product has two stages. The first turns the activations into an [Operand]: levels in one buffer, with any padding
// written out, and a table of where each row starts. The second is the same for dense layers and convolutions: tasks
// of a block of rows by a group of panels, which fits in the second-level cache and prefetches the next group.
package qgemm

import (
	"github.com/kfrt/kfrt/internal/pages"
	"github.com/kfrt/kfrt/internal/qmatrix"
)

// Weights is a packed right operand.
type Weights struct {
	qmatrix.Weights
	Kernels *qmatrix.Kernels
	// memory keeps the packed weights valid.
	memory *pages.Lease
}

// Pack packs row-major levels that will last.
func Pack(k *qmatrix.Kernels, memory *pages.Lease, levels []int8, layout qmatrix.Layout) *Weights {
	return &Weights{k.Pack(levels, layout, memory.Bytes(layout.Panels()*layout.PanelBytes()), make([]int32, layout.Cols)), k, memory}
}

// Layer is weights with what a product needs to know of their columns.
type Layer struct {
	*Weights
	columns []qmatrix.Columns
	// ones sums the rows of the activations. It is nil unless the weights have zero points.
	ones *Layer
}

// NewLayer takes a value for each column in each slice that is not empty.
func NewLayer(w *Weights, zeros []int8, scales, biases []float32) *Layer {
	l := &Layer{Weights: w, columns: make([]qmatrix.Columns, w.Panels())}
	for col, sum := range w.Sums {
		l.columns[col/qmatrix.PanelCols].NegatedSums[col%qmatrix.PanelCols] = -sum
	}
	for col, zero := range zeros {
		l.columns[col/qmatrix.PanelCols].NegatedZeros[col%qmatrix.PanelCols] = -int32(zero)
		if zero != 0 && l.ones == nil {
			l.ones = NewLayer(&Weights{Weights: w.Kernels.Ones(&w.Weights), Kernels: w.Kernels}, nil, nil, nil)
		}
	}
	for panel := range l.columns {
		first := panel * qmatrix.PanelCols
		copy(l.columns[panel].Scales[:], scales[min(first, len(scales)):])
		copy(l.columns[panel].Biases[:], biases[min(first, len(biases)):])
	}
	return l
}
