package shapes

import "math"

func init() {
	register(convolution, "Conv2D", "_KfrtConv2D", "DepthwiseConv2dNative", "_KfrtDepthwiseConv2D")
	register(bottleneck, "_KfrtExpandDepthwise")
	register(placedConvolution, "_KfrtPlacedConv2D")
	register(func(s site) Fact { return shaped(s.in(1).Dim(0), s.in(1).Dim(1), s.in(1).Dim(2), s.in(1).Dim(3)) }, "_KfrtPlace")
	register(pooling, "MaxPool", "AvgPool")
	register(resize, "ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea")
	register(func(s site) Fact { return refine(shaped(Unknown, Unknown, Unknown, Unknown), sizesOf(s.in(0))) }, "Conv2DBackpropInput")
	register(spaceToBatch, "SpaceToBatchND")
	register(batchToSpace, "BatchToSpaceND")
}

func convolution(s site) Fact {
	filter := s.in(1)
	channels := filter.Dim(3)
	if s.node.Is("DepthwiseConv2dNative", "_KfrtDepthwiseConv2D") {
		channels = s.Product(filter.Dim(2), filter.Dim(3))
	}
	return s.withResidual(s.slide([]Dim{Known(1), filter.Dim(0), filter.Dim(1), Known(1)}, channels))
}

func bottleneck(s site) Fact {
	filter := s.in(1)
	return s.slide([]Dim{Known(1), filter.Dim(0), filter.Dim(1), Known(1)}, filter.Dim(2))
}

func placedConvolution(s site) Fact {
	filter := s.in(1)
	return s.slide([]Dim{Known(1), filter.Dim(0), filter.Dim(1), Known(1)}, Known(int(s.node.Attr("channels").GetI())))
}

func pooling(s site) Fact {
	window := knownDims(s.intsAttr("ksize"))
	if len(window) != 4 || !window[0].Is(1) || !window[3].Is(1) {
		return shaped(Unknown, Unknown, Unknown, Unknown)
	}
	return s.slide(window, s.in(0).Dim(3))
}

// slide gives the shape that results from moving a window over a batch of channels-last images.
func (s site) slide(window []Dim, channels Dim) Fact {
	x, format := s.in(0), string(s.node.Attr("data_format").GetS())
	strides, dilations, paddings := s.intsAttr("strides"), s.intsAttr("dilations"), s.intsAttr("explicit_paddings")
	if format != "" && format != "NHWC" || len(strides) != 4 {
		return shaped(Unknown, Unknown, Unknown, Unknown)
	}
	dims := []Dim{x.Dim(0), Unknown, Unknown, channels}
	for axis := 1; axis <= 2; axis++ {
		dilation, padding := 1, 0
		if len(dilations) == 4 {
			dilation = dilations[axis]
		}
		mode := string(s.node.Attr("padding").GetS())
		if mode == "EXPLICIT" && len(paddings) == 8 {
			padding = paddings[2*axis] + paddings[2*axis+1]
		}
		taps := window[axis]
		if mode == "SAME" {
			taps = Known(1)
		}
		dims[axis] = positions(x.Dim(axis), taps, strides[axis], dilation, padding)
	}
	return shaped(dims...)
}

func positions(size, window Dim, stride, dilation, padding int) Dim {
	const limit = math.MaxInt16 // Keeps the arithmetic below from overflowing.
	taps, ok := window.Value()
	if !ok || min(taps, stride, dilation) < 1 || padding < 0 || max(taps, stride, dilation, padding) > limit {
		return Unknown
	}
	extra := padding - (taps-1)*dilation
	if extra == 0 && stride == 1 {
		return size
	}
	starts, ok := sum(size, Known(extra)).Value()
	if !ok || starts < 1 {
		return Unknown
	}
	return Known((starts-1)/stride + 1)
}

func resize(s site) Fact {
	size := sizesOf(s.in(1))
	return shaped(s.in(0).Dim(0), size.Dim(0), size.Dim(1), s.in(0).Dim(3))
}

// blocked applies change to each spatial size of a SpaceToBatchND or BatchToSpaceND, with its block
// and its margins, and scale to the batch.
func (s site) blocked(scale func(batch, blocks Dim) Dim, change func(size, block, margins Dim) Dim) Fact {
	x, block := s.in(0), s.in(1).Values
	if block == nil || x.Rank() <= len(block) {
		return Fact{}
	}
	dims := append([]Dim{scale(x.Dim(0), s.Product(block...))}, x.Dims[1:]...)
	for i, margins := range s.margins(2, len(block)) {
		dims[i+1] = change(dims[i+1], block[i], margins)
	}
	return shaped(dims...)
}

func spaceToBatch(s site) Fact {
	return s.blocked(func(batch, blocks Dim) Dim { return s.Product(batch, blocks) },
		func(size, block, margins Dim) Dim { return s.quotient(sum(size, margins), block) })
}

func batchToSpace(s site) Fact {
	return s.blocked(s.quotient,
		func(size, block, margins Dim) Dim { return sum(s.Product(size, block), s.Product(margins, Known(-1))) })
}
