package quantize

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// minNarrowDepth and minNarrowWeights leave as floats the weights that take little memory anyway.
const minNarrowDepth, minNarrowWeights = 32, 64 << 10

// blockSizes lists the blocks along the depth that are tried, of which the first is a whole column.
func (l *layer) blockSizes() []int {
	if !l.isDense() || l.depth < minNarrowDepth || len(l.values) < minNarrowWeights {
		return nil
	}
	return append([]int{l.depth}, slices.DeleteFunc([]int{256, 128, 64, 32}, func(size int) bool { return size >= l.depth })...)
}

// mayBeNarrow is a quick test of whether [keepNarrow] could succeed.
func (l *layer) mayBeNarrow() bool {
	return slices.ContainsFunc(l.blockSizes(), func(size int) bool { return l.mayFit(size, fitAnyGrid) })
}

type narrowWeights struct {
	levels, steps, zeros *tensor.Tensor
	bits, blockSize      int
}

func (l *layer) narrowWeights() *narrowWeights {
	for _, size := range l.blockSizes() {
		g := l.fit(size, fitAnyGrid)
		if g == nil {
			continue
		}
		var steps, zeros []float32
		for _, grid := range g.grids {
			steps = append(steps, grid.step)
			zeros = append(zeros, grid.zero)
		}
		w := &narrowWeights{shaped(g.levels, l.shape...), tensor.Vector(steps...), tensor.Vector(zeros...), 8, size}
		if slices.Max(g.levels) < 1<<4 {
			w.bits = 4
		}
		return w
	}
	return nil
}

// keepNarrow stores the weights of a dense layer as the levels that they were made of. Its input stays float32.
func keepNarrow(r *rewrite.Rewriter, l *layer) {
	if !r.CanRun(fused.OpNarrowMatMul) {
		return
	}
	w := derive(r, l.weights, l.derivation("narrow"), l.narrowWeights)
	if w == nil {
		return
	}
	n := l.node
	steps := w.steps
	if n.Input(fused.ScaleInput).Constant().Len() > 0 {
		steps = l.scaled(tensor.Flat[float32](steps))
	}
	inputs := []graph.Output{
		l.input(), r.Constant(n, "levels", w.levels), r.Constant(n, "steps", steps), n.Input(fused.BiasInput), r.Constant(n, "zeros", w.zeros),
	}
	op := fused.NarrowMatMul{Epilogue: l.Epilogue, ContractDims: l.contractDims, Bits: w.bits, BlockSize: w.blockSize}
	rewrite.Replace(n, fused.OpNarrowMatMul, fused.Attrs(op), append(inputs, n.Inputs()[fused.ResidualInput:]...)...)
}
