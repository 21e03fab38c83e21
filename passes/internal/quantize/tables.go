package quantize

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// minTableLen is the smallest embedding table that is stored in 8 bits, which saves memory but no time.
const minTableLen = 4 << 20

// isLargeLookup reports whether a node reads rows of a large constant matrix.
func isLargeLookup(n *graph.Node) bool {
	if !n.Is("GatherV2") || len(rewrite.FloatsOf(n.Input(0))) < minTableLen || n.Input(0).Constant().Rank() != 2 {
		return false
	}
	axis := n.Input(2).Constant()
	if axis == nil {
		return false
	}
	axes, ok := opmeta.IntsOf(axis)
	return ok && slices.Equal(axes, []int{0}) && n.Attr("batch_dims").GetI() == 0
}

type table struct{ levels, steps *tensor.Tensor }

// roundTable gives each row a scale. It returns nil if a value is not finite.
func roundTable(k *qmatrix.Kernels, weights *tensor.Tensor) *table {
	cols := weights.Dim(1)
	levels := make([]int8, weights.Len())
	t := &table{levels: shaped(levels, weights.Shape()...)}
	bytes := t.levels.Bytes()
	var steps []float32
	for values := range slices.Chunk(tensor.Flat[float32](weights), cols) {
		row := []qmatrix.Row{{Offset: len(steps) * cols}}
		row[0].Center(k.RangeOf(values), 0)
		if !rewrite.IsFinite(float64(row[0].Scale)) {
			return nil
		}
		k.Quantize(bytes, row, values, cols)
		steps = append(steps, row[0].Scale)
	}
	qmatrix.Flip(bytes, bytes)
	t.steps = shaped(steps, len(steps), 1)
	return t
}

// quantizeTable looks up levels and their scales, and multiplies them.
func quantizeTable(r *rewrite.Rewriter, n *graph.Node) {
	weights := n.Input(0).Constant()
	if recordOf(r, weights).StaysFloat32 || !r.CanRun("Cast") || !r.CanRun("Mul") {
		return
	}
	t := derive(r, weights, derivation{name: "table"}, func() *table { return roundTable(kernelsOf(r), weights) })
	if t == nil {
		return
	}
	lookUp := func(role string, from *tensor.Tensor) graph.Output {
		return r.Add(n, role, "GatherV2", nil, r.Constant(n, role+"_table", from), n.Input(1), n.Input(2))
	}
	levels := r.Add(n, "floats", "Cast", rewrite.AttrsOf("DstT", tensor.Float32), lookUp("levels", t.levels))
	rewrite.Replace(n, "Mul", nil, levels, lookUp("steps", t.steps))
}
