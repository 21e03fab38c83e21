package translate

import (
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/opmeta"
)

func init() {
	const tooManyAxes = "Over more than 3 axes"
	standard.define(1, "Conv(X W B?) group"+windowAttrs, func(n *node) value { return n.conv(n.in(0), n.in(1), n.in(2)) }).except(tooManyAxes)
	standard.define(1, "ConvTranspose(X W B?) group output_padding output_shape"+windowAttrs, convTranspose).
		except(tooManyAxes + "; output_shape with open input sizes")
	standard.defineMany(27, "CausalConvWithState(input weight bias? past_state?) activation dilation", causalConv)
}

// filterShape returns the sizes of weights that are [output channels, input channels of a group, window...].
func (n *node) filterShape(weights value) []int {
	emit.Require(n.Rank(weights) >= 3, "the weights must have rank 3 or more, not %d", n.Rank(weights))
	sizes := mapped(emit.Count(0, n.Rank(weights)), func(axis int) int { return n.KnownSize(weights, axis, "the weights") })
	declared := n.intsAttr("kernel_shape")
	emit.Require(declared == nil || slices.Equal(declared, sizes[2:]), "kernel_shape is %v, but the weights are %v", declared, sizes)
	return sizes
}

// asFilter puts weights in TensorFlow's order, with two spatial axes or more.
func (n *node) asFilter(weights value) value {
	if n.Rank(weights) == 3 {
		weights = n.ExpandDims(weights, 2)
	}
	return n.Transpose(weights, append(emit.Count(2, n.Rank(weights)), 1, 0)...)
}

// withChannels holds a channels-last x to a count of channels. TensorFlow's ops would take a multiple for groups.
func (n *node) withChannels(x value, channels int) value {
	wanted := opmeta.OfRank(n.Rank(x)-1).Splice(n.Rank(x)-1, 0, opmeta.Known(channels))
	if actual, isKnown := n.Fact(x).Dim(-1).Value(); isKnown {
		emit.Require(actual == channels, "the input has %d channels, but the weights are for %d", actual, channels)
		return x
	}
	return n.OpWith("EnsureShape", attrs{"shape": wanted.Partial()}, x)
}

func (n *node) conv(x, weights, bias value) value {
	w := n.windowOf(n.filterShape(weights)[2:])
	return n.channelsLast(x, len(w.size), func(x value) value {
		return n.convolve(x, n.asFilter(weights), bias, w.planar(), n.countAttr("group", 1))
	})
}

// convolve takes a channels-last x, and a filter in TensorFlow's order. The bias may be left out.
func (n *node) convolve(x, filter, bias value, w window, groups int) value {
	depth := n.KnownSize(filter, -2, "the weights")
	x, placement := n.placed(n.withChannels(x, depth*groups), w, value{})
	placement["dilations"] = allAxes(w.dilations)
	op := "Conv2D"
	switch {
	case len(w.size) == 3:
		op = "Conv3D"
	case depth == 1 && groups > 1:
		op = "DepthwiseConv2dNative"
		filter = n.ReshapeTo(filter, w.size[0], w.size[1], groups, -1)
	}
	y := n.OpWith(op, placement, x, filter)
	if isGiven(bias) {
		return n.Op("BiasAdd", y, bias)
	}
	return y
}

// convTranspose is an ordinary convolution with stride 1. Output position q*stride + r sums x[q-t] * w[t*stride + r]
// over t, so each phase r has a short filter of its own, and the phases are computed as further channels.
func convTranspose(n *node) value {
	weights := n.in(1)
	shape := n.filterShape(weights)
	w := n.windowOf(shape[2:])
	n.settleCropping(&w)
	if len(w.size) == 1 {
		weights = n.ExpandDims(weights, 2)
	}
	y := n.channelsLast(n.in(0), len(w.size), func(x value) value { return n.convolvePhases(x, weights, w.planar()) })
	spans := make([]emit.Span, len(w.size))
	for axis, stride := range w.strides {
		spans[axis] = emit.Span{Axis: 2 + axis, Start: n.Int(w.before[axis])}
		if surplus := (w.phased().after[axis]+1)*stride - w.span(axis) + w.after[axis]; surplus > 0 {
			spans[axis].End = n.Int(-surplus)
		}
	}
	return n.Subscript(y, spans...)
}

// phased returns the window of the ordinary convolution that computes all the phases of a transposed one.
func (w window) phased() window {
	dims := len(w.size)
	ones := slices.Repeat([]int{1}, dims)
	phased := window{make([]int, dims), ones, ones, make([]int, dims), make([]int, dims), "NOTSET"}
	for axis, stride := range w.strides {
		phased.size[axis] = (w.span(axis) + stride - 1) / stride
		phased.before[axis] = phased.size[axis] - 1
		phased.after[axis] = phased.before[axis] + (max(-w.after[axis], 0)+stride-1)/stride
	}
	return phased
}

// settleCropping makes a window's padding what a transposed convolution cuts off its full result. That may be
// negative at the end.
func (n *node) settleCropping(w *window) {
	dims := len(w.size)
	wanted := n.intsAttr("output_shape")
	emit.Require(wanted == nil || len(wanted) == dims || len(wanted) == dims+2, "output_shape must have %d values", dims)
	for axis, extra := range n.perAxis("output_padding", dims, 0) {
		if wanted == nil && w.padding == "NOTSET" {
			w.after[axis] -= extra
			continue
		}
		total := w.span(axis) + extra - w.strides[axis]
		if wanted != nil {
			length := wanted[len(wanted)-dims+axis]
			emit.Require(length > 0 && length <= maxCount, "output_shape cannot be %v", wanted)
			total += n.KnownSize(n.in(0), 2+axis, "the input")*w.strides[axis] - length
		}
		w.before[axis] = max(total+1, 0) / 2
		if w.padding == "SAME_UPPER" {
			w.before[axis] = max(total, 0) / 2
		}
		w.after[axis] = total - w.before[axis] - extra
	}
}

// convolvePhases returns the result before it is cropped.
func (n *node) convolvePhases(x, weights value, w window) value {
	dims := len(w.size)
	groups := n.countAttr("group", 1)
	perGroup := n.KnownSize(weights, 1, "the weights")
	phased := w.phased()
	filter := n.phaseFilter(weights, w, phased.size, groups)
	var bias value
	if n.has(2) {
		phases := n.Product(mapped(w.strides, n.Int)...)
		bias = n.ReshapeTo(n.Op("Tile", n.ReshapeTo(n.in(2), groups, perGroup), n.Vector(n.Int(1), phases)), -1)
	}
	y := n.convolve(x, filter, bias, phased, groups)

	sizes := n.Sizes(y)[:1+dims]
	order := []int{0}
	interleaved := []value{sizes[0]}
	for axis, stride := range w.strides {
		order = append(order, 1+axis, 2+dims+axis)
		interleaved = append(interleaved, n.Mul(sizes[1+axis], n.Int(stride)))
	}
	if groups > 1 || dims > 2 || w.strides[0] > 1 {
		y = n.Reshape(y, slices.Concat(sizes, mapped(slices.Concat([]int{groups}, w.strides, []int{perGroup}), n.Int))...)
		y = n.Transpose(y, append(order, 1+dims, 2+2*dims)...)
	}
	return n.Reshape(y, append(interleaved, n.Int(groups*perGroup))...)
}

// phaseFilter turns weights of [input channels, output channels of a group, window...] into a filter of
// [taps..., input channels of a group, groups * phases... * output channels of a group].
func (n *node) phaseFilter(weights value, w window, taps []int, groups int) value {
	dims := len(taps)
	depth := n.KnownSize(weights, 0, "the weights") / groups
	split := []int{groups, depth, n.KnownSize(weights, 1, "the weights")}
	var tapAxes, phaseAxes []int
	for axis, stride := range w.strides {
		if dilation := w.dilations[axis]; dilation > 1 {
			sizes := n.Sizes(weights)
			sizes[2+axis] = n.Int(w.size[axis] * dilation)
			spread := n.paddedAlong(n.ExpandDims(weights, 3+axis), 3+axis, margin{after: n.Int(dilation - 1)})
			weights = n.Slice(n.Reshape(spread, sizes...), 2+axis, n.Int(0), n.Int(w.span(axis)))
		}
		weights = n.paddedAlong(weights, 2+axis, margin{after: n.Int(taps[axis]*stride - w.span(axis))})
		split = append(split, taps[axis], stride)
		tapAxes = append(tapAxes, 3+2*axis)
		phaseAxes = append(phaseAxes, 4+2*axis)
	}
	filter := n.Transpose(n.ReshapeTo(weights, split...), slices.Concat(tapAxes, []int{1, 0}, phaseAxes, []int{2})...)
	filter = n.ReshapeTo(filter, slices.Concat(taps, []int{depth, -1})...)
	return n.Op("ReverseV2", filter, n.Ints(emit.Count(0, dims)...))
}

func causalConv(n *node) []value {
	x, weights := n.OfRank(n.in(0), 3, "the input"), n.OfRank(n.in(1), 3, "the weights")
	shape := n.filterShape(weights)
	w := n.windowOf(shape[2:])
	w.dilations[0] = n.countAttr("dilation", 1)
	length := n.Size(x, 2)
	if n.has(3) {
		x = n.Concat(2, n.in(3), x)
	} else {
		x = n.paddedAlong(x, 2, margin{before: n.Int(w.span(0) - 1)})
	}
	y := n.channelsLast(x, 1, func(x value) value { return n.convolve(x, n.asFilter(weights), n.in(2), w.planar(), shape[0]) })
	if n.choice("activation", "none", "silu", "swish") != "none" {
		y = swish(n.Builder, y, 1, 0)
	}
	return []value{y, n.Slice(x, 2, length, value{})}
}
