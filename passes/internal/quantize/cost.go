package quantize

import (
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// Costs are in units of one float32 multiply-add in a tile.
const (
	// inputCost is that of measuring and rounding one input, and rowCost that of finding a row's scale.
	inputCost, rowCost = 7, 300
	// outputCost is what rescaling adds to one output.
	outputCost = 4
	// minWeights pays for the extra steps of a call, and for leaving a stack of small layers.
	minWeights = 16 << 10
	// A product with at most fewRows waits for its weights, if there are streamedWeights of them.
	fewRows, streamedWeights = 8, 64 << 10
)

// isFaster estimates whether a layer gains from 8 bits on this CPU. An input that has a scheme is usually
// made in 8 bits, and saves as much in memory traffic as rescaling costs.
func isFaster(r *rewrite.Rewriter, l *layer, hasScheme bool) bool {
	k := kernelsOf(r)
	if l.node.Is(fused.OpDepthwise) {
		return hasScheme && k.Speedup > 1
	}
	weights := len(l.values)
	if l.isDense() && weights >= streamedWeights && k.Name != simd.Scalar && hasFewRows(r, l) {
		return true
	}
	floats := float64(weights) / winogradGain(r, l)
	integers := float64(l.layout.Panels()*l.layout.PanelBytes()) / k.Speedup
	switch {
	case hasScheme:
		return integers < floats*paddingAllowance
	case l.isDense() || l.layout.Depth() == l.shape[2]:
		integers += float64(rowCost + inputCost*l.depth)
	default:
		integers += float64(inputCost * l.shape[2] * l.window.Strides[window.Height] * l.window.Strides[window.Width])
	}
	return (weights >= minWeights || !l.isDense()) && integers+float64(outputCost*l.cols) < floats
}

// paddingAllowance keeps a narrow layer in a chain of 8-bit ones, where conversions would cost more than its padding.
const paddingAllowance = 1.1

// hasFewRows takes a product in a loop for one step of a recurrence, unless its rows are known.
func hasFewRows(r *rewrite.Rewriter, l *layer) bool {
	rows, isKnown := r.Len(r.Of(l.input()).Splice(-l.contractDims, l.contractDims)).Value()
	return isKnown && rows <= fewRows || !isKnown && r.Depth > 0
}

// winogradGain is how many times as fast as the direct one the float32 convolution is. Small images have too few
// tiles to pay for its larger weights.
func winogradGain(r *rewrite.Rewriter, l *layer) float64 {
	const minChannels = 16
	if l.isDense() || r.IsExactMath() || l.shape[0] != 3 || l.shape[1] != 3 || l.window.IsStrided() || l.window.IsDilated() || l.shape[2] < minChannels {
		return 1
	}
	switch side, isKnown := r.Of(l.input()).Dim(1).Value(); {
	case !isKnown || side >= 24:
		return 2.5
	case side >= 12:
		return 1.8
	}
	return 1.1
}
