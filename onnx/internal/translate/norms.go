package translate

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(7, "BatchNormalization(X scale B mean var) epsilon momentum spatial training_mode", batchNorm).except("Training")
	standard.define(6, "InstanceNormalization(input scale B) epsilon", instanceNorm)
	standard.define(18, "GroupNormalization(X scale bias) epsilon num_groups stash_type", groupNorm)
	// ONNX Runtime's optimiser writes these two into models of any version.
	standard.defineMany(1, "LayerNormalization(X Scale B?) axis epsilon stash_type", layerNorm)
	standard.define(1, "SimplifiedLayerNormalization(X scale) axis epsilon stash_type", rmsNorm)
	standard.define(23, "RMSNormalization(X scale) axis epsilon stash_type", rmsNorm)
	standard.define(9, "MeanVarianceNormalization(X) axes epsilon", meanVarianceNorm)
	standard.define(1, "LpNormalization(input) axis p", func(n *node) value {
		return n.Op("DivNoNan", n.in(0), n.lpNorm(n.in(0), func(x value) value { return n.Reduce("Sum", x, true, n.intAttr("axis", -1)) }))
	})
	standard.define(1, "LRN(X) alpha beta bias size", responseNorm)

	microsoft.defineMany(1, "SkipLayerNormalization(input skip gamma beta? bias?) epsilon", skipLayerNorm).except("The mean and the deviation as outputs")
	microsoft.defineMany(1, "SkipSimplifiedLayerNormalization(input skip gamma bias?) epsilon", skipRMSNorm).except("The deviation as an output")
	microsoft.defineMany(1, "EmbedLayerNormalization(ids segment_ids? words positions segments? gamma beta mask? position_ids?) epsilon mask_index_type",
		embedLayerNorm)
}

func (n *node) epsilon() float64 {
	if n.domain == microsoft {
		return n.floatAttr("epsilon", 1e-12)
	}
	return n.floatAttr("epsilon", 1e-5)
}

// standardized gives x a mean of 0 and a variance of 1 along some axes. It also returns the mean, and one over the
// deviation.
func (n *node) standardized(x value, axes ...int) (y, mean, inverse value) {
	mean = n.Reduce("Mean", x, true, axes...)
	centered := n.Sub(x, mean)
	inverse = n.inverseRMS(centered, axes...)
	return n.Mul(centered, inverse), mean, inverse
}

func (n *node) inverseRMS(x value, axes ...int) value {
	return n.Op("Rsqrt", n.Add(n.Reduce("Mean", n.Op("Square", x), true, axes...), n.Number(x, n.epsilon())))
}

// scaleChannels is x*scale + shift along the second axis.
func (n *node) scaleChannels(x, scale, shift value) value {
	rank := n.Rank(x)
	axis := min(1, max(rank-1, 0))
	return n.Add(n.Mul(x, n.alignedAt(n.Cast(scale, x.DType()), axis, rank)), n.alignedAt(n.Cast(shift, x.DType()), axis, rank))
}

func batchNorm(n *node) value {
	if n.flag("training_mode") || slices.Contains(n.isWanted[1:], true) {
		refuse("training")
	}
	x := n.in(0)
	parameters := mapped(n.inputs[1:], func(p value) value { return n.Cast(p, x.DType()) })
	gamma, beta, mean, variance := parameters[0], parameters[1], parameters[2], parameters[3]
	scale := n.Div(gamma, n.Op("Sqrt", n.Shift(variance, n.epsilon())))
	shift := n.Sub(beta, n.Mul(mean, scale))
	if n.intAttr("spatial", 1) == 0 {
		return n.Add(n.Mul(x, scale), shift)
	}
	return n.scaleChannels(x, scale, shift)
}

func instanceNorm(n *node) value {
	x := n.in(0)
	y, _, _ := n.standardized(x, n.axesFrom(x, 2)...)
	return n.scaleChannels(y, n.in(1), n.in(2))
}

func groupNorm(n *node) value {
	x := n.in(0)
	groups := n.Int(n.countAttr("num_groups", 0))
	x = n.Assert(x, n.Op("Equal", n.Op("FloorMod", n.Size(x, 1), groups), n.Int(0)), "the groups do not divide the channels")
	y, _, _ := n.standardized(n.Reshape(x, n.Size(x, 0), groups, n.Int(-1)), -1)
	if n.version < 21 { // The scale and the bias are those of each group.
		return n.Op("Reshape", n.scaleChannels(y, n.in(1), n.in(2)), n.Shape(x))
	}
	return n.scaleChannels(n.Op("Reshape", y, n.Shape(x)), n.in(1), n.in(2))
}

// axesFrom returns an axis of x and those after it.
func (n *node) axesFrom(x value, axis int) []int {
	if axis == -1 {
		return []int{-1}
	}
	return emit.Count(n.Axis(x, axis), n.Rank(x))
}

func layerNorm(n *node) []value {
	x := n.in(0)
	y, mean, inverse := n.standardized(x, n.axesFrom(x, n.intAttr("axis", -1))...)
	stash := n.dtypeAttr("stash_type", tensor.Float32)
	return []value{n.plus(n.Mul(y, n.in(1)), n.in(2)), n.exactly(mean, stash), n.exactly(inverse, stash)}
}

func rmsNorm(n *node) value {
	x, scale := n.in(0), n.in(1)
	y := n.Mul(x, n.inverseRMS(x, n.axesFrom(x, n.intAttr("axis", -1))...))
	return n.exactly(n.Mul(n.Cast(y, scale.DType()), scale), n.givenDTypes[1])
}

func meanVarianceNorm(n *node) value {
	x := n.in(0)
	axes := n.intsAttr("axes")
	if !n.hasAttr("axes") {
		axes = []int{0, 2, 3}
	} else if axes == nil {
		axes = emit.Count(0, n.Rank(x))
	}
	centered := n.Sub(x, n.Reduce("Mean", x, true, axes...))
	deviation := n.Op("Sqrt", n.Reduce("Mean", n.Op("Square", centered), true, axes...))
	return n.Div(centered, n.Shift(deviation, n.floatAttr("epsilon", 1e-9)))
}

func responseNorm(n *node) value {
	x := n.in(0)
	size := n.countAttr("size", 0)
	alpha := n.floatAttr("alpha", 1e-4)
	beta := n.floatAttr("beta", 0.75)
	bias := n.floatAttr("bias", 1)
	if size%2 == 1 && n.Rank(x) == 4 && x.DType() == tensor.Float32 {
		parameters := attrs{"depth_radius": size / 2, "alpha": float32(alpha / float64(size)), "beta": float32(beta), "bias": float32(bias)}
		return n.channelsLast(x, 2, func(x value) value { return n.OpWith("LRN", parameters, x) })
	}
	squares := n.Reshape(n.Op("Square", x), n.Size(x, 0), n.Int(1), n.Size(x, 1), n.Int(-1))
	acrossChannels := window{[]int{size, 1}, []int{1, 1}, []int{1, 1}, []int{(size - 1) / 2, 0}, []int{size / 2, 0}, "NOTSET"}
	means := n.Op("Reshape", n.pool(squares, acrossChannels, "padded_mean")[0], n.Shape(x))
	return n.Div(x, n.Op("Pow", affine(n.Builder, means, alpha, bias), n.Number(x, beta)))
}

func skipLayerNorm(n *node) []value {
	sum := n.Add(n.plus(n.in(0), n.in(4)), n.in(1))
	y, _, _ := n.standardized(sum, -1)
	return []value{n.plus(n.Mul(y, n.in(2)), n.in(3)), {}, {}, sum}
}

func skipRMSNorm(n *node) []value {
	sum := n.Add(n.plus(n.in(0), n.in(3)), n.in(1))
	return []value{n.Mul(n.Mul(sum, n.inverseRMS(sum, -1)), n.in(2)), {}, {}, sum}
}

func embedLayerNorm(n *node) []value {
	const ids, segmentIDs, words, positions, segments, gamma, beta, mask, positionIDs = 0, 1, 2, 3, 4, 5, 6, 7, 8
	places := cmp.Or(n.in(positionIDs), n.Iota(n.Size(n.in(ids), 1)))
	sum := n.Add(n.Gather(n.in(words), n.in(ids), 0), n.Gather(n.in(positions), places, 0))
	if n.has(segmentIDs) {
		sum = n.Add(sum, n.Gather(n.in(segments), n.in(segmentIDs), 0))
	}
	y, _, _ := n.standardized(sum, -1)
	lengths := n.Fill(n.Int32(0), n.Size(n.in(ids), 0))
	if n.has(mask) {
		lengths = n.Reduce("Sum", n.Cast(n.Op("Equal", n.in(mask), n.Number(n.in(mask), 1)), tensor.Int32), false, 1)
	}
	return []value{n.Add(n.Mul(y, n.in(gamma)), n.in(beta)), lengths, sum}
}
