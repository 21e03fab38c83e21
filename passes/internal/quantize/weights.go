package quantize

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// layer is a fused float32 node with constant weights.
type layer struct {
	node *graph.Node
	fused.Epilogue
	matrix
	weights *tensor.Tensor
	// shape is that of the weights once they are not transposed.
	shape  tensor.Shape
	layout qmatrix.Layout
	// contractDims is 0 for a convolution, which has a window.
	contractDims int
	window       window.Spec
}

// layerOf reports false for other nodes, and for those that are malformed, which is for the kernel to explain.
func layerOf(n *graph.Node) (l layer, ok bool) {
	if !n.Is(fused.OpMatMul, fused.OpConv, fused.OpDepthwise) || n.IsOpaque() {
		return l, false
	}
	l = layer{node: n, weights: n.Input(fused.WeightsInput).Constant()}
	l.values = rewrite.FloatsOf(n.Input(fused.WeightsInput))
	if len(l.values) == 0 {
		return l, false
	}
	l.shape = l.weights.Shape()
	if n.Is(fused.OpMatMul) {
		ok = l.readProduct()
	} else {
		ok = l.readConvolution()
	}
	l.depth = l.layout.Depth()
	l.cols = l.layout.Cols
	fits := func(input int) bool {
		vector := n.Input(input).Constant()
		return vector != nil && (vector.Len() == 0 || vector.Len() == l.cols)
	}
	return l, ok && l.depth <= qmatrix.MaxDepth && fits(fused.ScaleInput) && fits(fused.BiasInput)
}

func (l *layer) readProduct() bool {
	op, err := fused.Read[fused.MatMul](l.node.Attrs())
	if err != nil || op.ContractDims < 1 || len(l.shape) < op.ContractDims || op.TransposeB && (len(l.shape) != 2 || op.ContractDims != 1) {
		return false
	}
	l.Epilogue = op.Epilogue
	l.contractDims = op.ContractDims
	l.isTransposed = op.TransposeB
	if l.isTransposed {
		l.shape = tensor.Shape{l.shape[1], l.shape[0]}
	}
	l.layout = qmatrix.Layout{Taps: 1, Run: l.shape[:op.ContractDims].Len(), Cols: l.shape[op.ContractDims:].Len()}
	return true
}

func (l *layer) readConvolution() bool {
	op, err := fused.Read[fused.Conv](l.node.Attrs())
	if err != nil || len(l.shape) != 4 {
		return false
	}
	l.Epilogue = op.Epilogue
	l.window = op.Window
	if l.node.Is(fused.OpConv) {
		l.layout = qmatrix.FilterLayout(l.shape, op.Window.Dilations[window.Width])
		return true
	}
	l.layout = qmatrix.Layout{Taps: l.shape[0] * l.shape[1], Run: 1, Cols: l.shape[2]}
	return l.shape[3] == 1 && l.shape[2] >= qmatrix.MinChannels
}

func (l *layer) isDense() bool { return l.contractDims > 0 }

func (l *layer) input() graph.Output { return l.node.Input(fused.DataInput) }

// hasNoGroups reports whether a convolution's input is known to have the channels of its filter.
func (l *layer) hasNoGroups(r *rewrite.Rewriter) bool {
	return !l.node.Is(fused.OpConv) || r.Of(l.input()).Rank() == 4 && r.Of(l.input()).Dim(3).Is(l.shape[2])
}

// scaled returns steps, which repeat for each block, times the scale of the layer's columns.
func (l *layer) scaled(steps []float32) *tensor.Tensor {
	steps = slices.Clone(steps)
	if scale := rewrite.FloatsOf(l.node.Input(fused.ScaleInput)); len(scale) > 0 {
		simd.Best().Mul.MatrixRow(steps, steps, scale)
	}
	return tensor.Vector(steps...)
}

// integerWeights is signed levels, with a step for each column, and perhaps a zero point.
type integerWeights struct {
	levels *tensor.Tensor
	steps  []float32
	zeros  []int8
}

// derivation is a way of making weights of another kind.
type derivation struct {
	name         string
	layout       qmatrix.Layout
	isTransposed bool
}

func (l *layer) derivation(name string) derivation { return derivation{name, l.layout, l.isTransposed} }

// ownLevels returns the levels that the weights were made of, or nil.
func (l *layer) ownLevels(r *rewrite.Rewriter) *integerWeights {
	return derive(r, l.weights, l.derivation("own"), func() *integerWeights {
		g := l.fit(l.depth, fitThroughZero)
		if g == nil {
			return nil
		}
		highest := make([]uint8, l.cols)
		for row := range slices.Chunk(g.levels, l.cols) {
			for col, level := range row {
				highest[col] = max(highest[col], level)
			}
		}
		// A column whose levels fit in int8 as they are needs no zero point.
		w := &integerWeights{steps: make([]float32, l.cols), zeros: make([]int8, l.cols)}
		shifts := make([]uint8, l.cols)
		for col, grid := range g.grids {
			shifts[col] = uint8(grid.zero)
			if grid.zero > -math.MinInt8 || float32(highest[col])-grid.zero > math.MaxInt8 {
				shifts[col] = -math.MinInt8
			}
			w.steps[col] = grid.step
			w.zeros[col] = int8(uint8(grid.zero) - shifts[col])
		}
		levels := make([]int8, len(g.levels))
		for first := 0; first < len(levels); first += l.cols {
			for col, shift := range shifts {
				levels[first+col] = int8(g.levels[first+col] - shift)
			}
		}
		w.levels = shaped(levels, l.shape...)
		return w
	})
}

// roundedLevels rounds the weights for the host's kernels. It returns nil if one is not finite.
func (l *layer) roundedLevels(r *rewrite.Rewriter) *integerWeights {
	return derive(r, l.weights, l.derivation("rounded"), func() *integerWeights {
		round := kernelsOf(r).Round
		if l.node.Is(fused.OpDepthwise) {
			round = func(weights []float32, _ qmatrix.Layout) ([]int8, []float32, bool) {
				return qmatrix.RoundFully(weights, l.cols)
			}
		}
		levels, steps, ok := round(l.rowMajor(), l.layout)
		if !ok {
			return nil
		}
		return &integerWeights{levels: shaped(levels, l.shape...), steps: steps}
	})
}

func kernelsOf(r *rewrite.Rewriter) *qmatrix.Kernels { return qmatrix.For(r.Environment.Host.ISA()) }
