package fuse

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// maxChannels bounds the vectors that fusion makes from a scalar and a size.
const maxChannels = 1 << 16

var (
	batchNormOps = []string{"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}
	affineOps    = append([]string{"BiasAdd", "Add", "AddV2", "Sub", "Mul", "RealDiv", "Div"}, batchNormOps...)
)

// affine is x*scale + shift, with one finite number of each for every channel.
type affine struct{ scale, shift []float64 }

func identityAffine(channels int) affine {
	return affine{slices.Repeat([]float64{1}, channels), make([]float64, channels)}
}

// Merging two steps changes the order of rounding. These bounds keep that change near a float32's own precision.
const (
	// maxMovedShift bounds a shift that other arithmetic follows. (x-mean)/deviation is exact where
	// x/deviation - mean/deviation loses a bit for each doubling of the mean.
	maxMovedShift = 512
	// A merged scale lies between these, so that no value on the way overflows or vanishes where the graph's
	// did not. Only batch norms, whose dead channels have tiny scales, may go lower.
	minScale, maxScale = 0x1p-40, 0x1p24
)

func exceeds(values []float64, limit float64) bool {
	return slices.ContainsFunc(values, func(x float64) bool { return !(math.Abs(x) <= limit) })
}

// then returns the function that applies a and then next, unless that would round much worse than they do.
func (a affine) then(next affine) (affine, bool) {
	both := identityAffine(len(a.scale))
	for i, shift := range a.shift {
		movesShift := next.scale[i] != 1 || next.shift[i] != 0
		if movesShift && math.Abs(shift)*max(1, math.Abs(next.scale[i])) > maxMovedShift {
			return both, false
		}
		both.scale[i] = a.scale[i] * next.scale[i]
		both.shift[i] = shift*next.scale[i] + next.shift[i]
	}
	return both, !exceeds(both.scale, maxScale) && !exceeds(both.shift, math.MaxFloat32)
}

func (a affine) scales() bool {
	return slices.ContainsFunc(a.scale, func(x float64) bool { return x != 1 })
}

func (a affine) shifts() bool {
	return slices.ContainsFunc(a.shift, func(x float64) bool { return x != 0 })
}

// affineInputs returns a as the scale and the shift of a fused op. One that does nothing is empty.
func affineInputs(r *rewrite.Rewriter, user *graph.Node, a affine) (scale, shift graph.Output) {
	if !a.scales() {
		a.scale = nil
	}
	if !a.shifts() {
		a.shift = nil
	}
	return vector(r, user, "scale", a.scale), vector(r, user, "shift", a.shift)
}

// affineOfInputs reads what affineInputs made.
func affineOfInputs(scale, shift graph.Output, channels int) (affine, bool) {
	a, ok := identityAffine(channels), true
	read := func(input graph.Output, into []float64) {
		values := rewrite.FloatsOf(input)
		ok = ok && rewrite.IsConstant(input) && (len(values) == 0 || len(values) == channels)
		for i, value := range values[:min(len(values), channels)] {
			into[i] = float64(value)
		}
	}
	read(scale, a.scale)
	read(shift, a.shift)
	return a, ok
}

// vector adds a float32 constant.
func vector(r *rewrite.Rewriter, user *graph.Node, role string, values []float64) graph.Output {
	elements := make([]float32, len(values))
	for i, value := range values {
		elements[i] = float32(value)
	}
	return r.Constant(user, role, tensor.Vector(elements...))
}

// channelsOf returns the last size of a tensor, as a shape, if it is known.
func channelsOf(r *rewrite.Rewriter, value graph.Output) (tensor.Shape, bool) {
	size, ok := r.Of(value).Dim(-1).Value()
	return tensor.Shape{size}, ok && size > 0 && size <= maxChannels
}

// perChannel spreads a finite constant over channels, the last sizes of a tensor of some rank. It
// returns nil if the constant varies along other dimensions, or would make that tensor larger.
func perChannel(constant graph.Output, channels tensor.Shape, rank int) []float64 {
	elements := rewrite.FloatsOf(constant)
	if len(elements) == 0 || len(elements) > channels.Len() || constant.Constant().Rank() > rank {
		return nil
	}
	dims := constant.Constant().Shape()
	for len(dims) > 0 && dims[0] == 1 {
		dims = dims[1:]
	}
	if len(dims) > len(channels) || !dims.Equal(channels[len(channels)-len(dims):]) {
		return nil
	}
	values := make([]float64, channels.Len())
	for i := range values {
		values[i] = float64(elements[i%len(elements)])
		if !rewrite.IsFinite(values[i]) {
			return nil
		}
	}
	return values
}

// affineOperand returns the input of n of which n may be an affine function.
func affineOperand(n *graph.Node) graph.Output {
	if n.Is("Add", "AddV2", "Sub", "Mul") && rewrite.IsConstant(n.Input(0)) {
		return n.Input(1)
	}
	return n.Input(0)
}

// affineOf returns what n does to its affineOperand, whose last sizes are channels.
func affineOf(r *rewrite.Rewriter, n *graph.Node, channels tensor.Shape) (affine, bool) {
	x := affineOperand(n)
	rank := r.Of(x).Rank()
	if !n.Is(affineOps...) || !rewrite.IsFloat32(x) || !rewrite.IsChannelsLast(n) {
		return affine{}, false
	}
	// These ops take vectors as long as the last size, and broadcast nothing else.
	channelVector := func(input int) []float64 {
		if value := n.Input(input).Constant(); value == nil || !value.Shape().Equal(channels[len(channels)-1:]) {
			return nil
		}
		return perChannel(n.Input(input), channels, rank)
	}
	a := identityAffine(channels.Len())
	switch {
	case n.Is(batchNormOps...):
		othersUsed := slices.ContainsFunc(n.Uses(), func(use graph.Use) bool { return use.Source().Index > 0 })
		gamma := channelVector(1)
		beta := channelVector(2)
		mean := channelVector(3)
		variance := channelVector(4)
		if n.Attr("is_training").GetB() || othersUsed || rank != 4 || gamma == nil || beta == nil || mean == nil || variance == nil {
			return a, false
		}
		for i := range a.scale {
			a.scale[i] = gamma[i] / math.Sqrt(variance[i]+float64(n.Attr("epsilon").GetF()))
			a.shift[i] = beta[i] - mean[i]*a.scale[i]
			if math.Abs(mean[i]*a.scale[i]) > maxMovedShift {
				return a, false
			}
		}
	case n.Is("BiasAdd"):
		a.shift = channelVector(1)
		if a.shift == nil || rank < 2 {
			return a, false
		}
	default:
		constantFirst := x != n.Input(0)
		constant := n.Input(1)
		if constantFirst {
			constant = n.Input(0)
		}
		values := perChannel(constant, channels, rank)
		if values == nil {
			return a, false
		}
		for i, value := range values {
			a.scale[i], a.shift[i] = arithmeticAsAffine(n, value, constantFirst)
			if a.scale[i] != 0 && math.Abs(a.scale[i]) < minScale {
				return a, false
			}
		}
	}
	return identityAffine(len(a.scale)).then(a)
}

func arithmeticAsAffine(n *graph.Node, constant float64, constantFirst bool) (scale, shift float64) {
	switch {
	case n.Is("Mul"):
		return constant, 0
	case n.Is("RealDiv", "Div"):
		return 1 / constant, 0
	case n.Is("Sub") && constantFirst:
		return -1, constant
	case n.Is("Sub"):
		return 1, -constant
	}
	return 1, constant
}
