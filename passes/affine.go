package passes

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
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

// then returns the function that applies a and then next, unless that overflows.
func (a affine) then(next affine) (affine, bool) {
	both, finite := identityAffine(len(a.scale)), true
	for i := range both.scale {
		both.scale[i], both.shift[i] = a.scale[i]*next.scale[i], a.shift[i]*next.scale[i]+next.shift[i]
		finite = finite && isFinite(both.scale[i]) && isFinite(both.shift[i])
	}
	return both, finite
}

func (a affine) scales() bool {
	return slices.ContainsFunc(a.scale, func(x float64) bool { return x != 1 })
}

func (a affine) shifts() bool {
	return slices.ContainsFunc(a.shift, func(x float64) bool { return x != 0 })
}

// affineInputs returns a as the scale and the shift of a fused op. One that does nothing is empty.
func (r *rewriter) affineInputs(user *graph.Node, a affine) (scale, shift graph.Output) {
	if !a.scales() {
		a.scale = nil
	}
	if !a.shifts() {
		a.shift = nil
	}
	return r.vector(user, "scale", a.scale), r.vector(user, "shift", a.shift)
}

// affineOfInputs reads what affineInputs made.
func affineOfInputs(scale, shift graph.Output, channels int) (affine, bool) {
	a, ok := identityAffine(channels), true
	read := func(input graph.Output, into []float64) {
		values := floatsOf(input)
		ok = ok && isConstant(input) && (len(values) == 0 || len(values) == channels)
		for i, value := range values[:min(len(values), channels)] {
			into[i] = float64(value)
		}
	}
	read(scale, a.scale)
	read(shift, a.shift)
	return a, ok
}

// vector adds a float32 constant.
func (r *rewriter) vector(user *graph.Node, role string, values []float64) graph.Output {
	elements := make([]float32, len(values))
	for i, value := range values {
		elements[i] = float32(value)
	}
	return r.constant(user, role, tensor.Vector(elements...))
}

// channelsOf returns the last size of a tensor, as a shape, if it is known.
func (r *rewriter) channelsOf(value graph.Output) (tensor.Shape, bool) {
	size, ok := r.Of(value).Dim(-1).Value()
	return tensor.Shape{size}, ok && size > 0 && size <= maxChannels
}

// perChannel spreads a finite constant over channels, the last sizes of a tensor of some rank. It
// returns nil if the constant varies along other dimensions, or would make that tensor larger.
func perChannel(constant graph.Output, channels tensor.Shape, rank int) []float64 {
	elements := floatsOf(constant)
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
		if values[i] = float64(elements[i%len(elements)]); !isFinite(values[i]) {
			return nil
		}
	}
	return values
}

// affineOperand returns the input of n of which n may be an affine function.
func affineOperand(n *graph.Node) graph.Output {
	if n.Is("Add", "AddV2", "Sub", "Mul") && isConstant(n.Input(0)) {
		return n.Input(1)
	}
	return n.Input(0)
}

// affineOf returns what n does to its affineOperand, whose last sizes are channels.
func (r *rewriter) affineOf(n *graph.Node, channels tensor.Shape) (affine, bool) {
	x := affineOperand(n)
	rank := r.Of(x).Rank()
	if !n.Is(affineOps...) || !isFloat32(x) || !isChannelsLast(n) {
		return affine{}, false
	}
	// These ops take vectors as long as the last size, and broadcast nothing else.
	vector := func(input int) []float64 {
		if value := n.Input(input).Constant(); value == nil || !value.Shape().Equal(channels[len(channels)-1:]) {
			return nil
		}
		return perChannel(n.Input(input), channels, rank)
	}
	a := identityAffine(channels.Len())
	switch {
	case n.Is(batchNormOps...):
		othersUsed := slices.ContainsFunc(n.Uses(), func(use graph.Use) bool { return use.Source().Index > 0 })
		gamma, beta, mean, variance := vector(1), vector(2), vector(3), vector(4)
		if n.Attr("is_training").GetB() || othersUsed || rank != 4 || gamma == nil || beta == nil || mean == nil || variance == nil {
			return a, false
		}
		for i := range a.scale {
			a.scale[i] = gamma[i] / math.Sqrt(variance[i]+float64(n.Attr("epsilon").GetF()))
			a.shift[i] = beta[i] - mean[i]*a.scale[i]
		}
	case n.Is("BiasAdd"):
		if a.shift = vector(1); a.shift == nil || rank < 2 {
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
