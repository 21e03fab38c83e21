package quantize

import (
	"encoding/binary"
	"math"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// The smallest embedding table that is stored in 8 bits, which saves memory but no time. Tables of positions have
// fewer rows, and outliers that would cost more accuracy than their size is worth.
const minTableRows, minTableCols = 4096, 16

// isLargeLookup reports whether a node reads rows of a large constant matrix.
func isLargeLookup(n *graph.Node) bool {
	if !rewrite.GathersRows(n) || len(rewrite.FloatsOf(n.Input(0))) == 0 {
		return false
	}
	table := n.Input(0).Constant()
	return table.Rank() == 2 && table.Dim(0) >= minTableRows && table.Dim(1) >= minTableCols
}

// roundTable returns an int8 table of [fused.Join], or nil if a value is not finite.
func roundTable(k *qmatrix.Kernels, weights *tensor.Tensor) *tensor.Tensor {
	rows, cols := weights.Dim(0), weights.Dim(1)
	rowBytes := fused.StepBytes + cols
	table := shaped(make([]int8, rows*rowBytes), rows, rowBytes)
	for i := range rows {
		values := tensor.Flat[float32](weights)[i*cols:][:cols]
		scheme := []qmatrix.Row{{}}
		scheme[0].Center(k.RangeOf(values), 0)
		if !rewrite.IsFinite(float64(scheme[0].Scale)) {
			return nil
		}
		row := table.Bytes()[i*rowBytes:][:rowBytes]
		levels := row[fused.StepBytes:]
		k.Quantize(levels, scheme, values, cols)
		qmatrix.Flip(levels, levels)
		binary.LittleEndian.PutUint32(row, math.Float32bits(scheme[0].Scale))
	}
	return table
}

// quantizeTable makes the look-up a join of one part, which a concatenation after it can take in.
func quantizeTable(r *rewrite.Rewriter, n *graph.Node) {
	weights, indices := n.Input(0).Constant(), n.Input(1)
	if recordOf(r, weights).StaysFloat32 || !r.CanRun(fused.OpJoin) {
		return
	}
	table := derive(r, weights, derivation{name: "table"}, func() *tensor.Tensor { return roundTable(kernelsOf(r), weights) })
	if table == nil {
		return
	}
	join := fused.Join{PartTypes: []tensor.DType{tensor.Int8}, Tables: []int{0}, IndexTypes: []tensor.DType{indices.DType()}}
	absent := r.Constant(n, "absent", tensor.Vector[float32]())
	rewrite.Replace(n, fused.OpJoin, fused.Attrs(join), r.Constant(n, "table", table), indices, absent, absent)
}
