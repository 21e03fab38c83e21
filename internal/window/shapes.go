package window

import (
	"fmt"

	"github.com/kfrt/kfrt/opmeta"
)

// Channels returns the channels of an input in the spec's layout.
func (s *Spec) Channels(input opmeta.Fact) opmeta.Dim { return input.Dim(s.channelAxis()) }

// OutputFact is [Spec.Resolve] and [Spec.AppendOutputShape] for sizes that may be symbols. size has one
// value for each spatial dimension.
func (s *Spec) OutputFact(symbols *opmeta.Symbols, input opmeta.Fact, size []opmeta.Dim, channels opmeta.Dim) opmeta.Fact {
	output := opmeta.OfRank(s.Dims + 2)
	output.Dims[0] = input.Dim(0)
	output.Dims[s.channelAxis()] = channels
	for i, taps := range size {
		axis := s.firstSpatialAxis() + i
		output.Dims[axis] = s.positions(symbols, 3-s.Dims+i, input.Dim(axis), taps)
	}
	return output
}

// positions returns the length of the output along one dimension.
func (s *Spec) positions(symbols *opmeta.Symbols, dimension int, length, taps opmeta.Dim) opmeta.Dim {
	if s.Padding == opmeta.PaddingSame {
		taps = opmeta.Known(1) // The size does not matter.
	}
	axis := Axis{Stride: s.Strides[dimension], Dilation: s.Dilations[dimension]}
	var isSizeKnown, isLengthKnown bool
	axis.Size, isSizeKnown = taps.Value()
	axis.In, isLengthKnown = length.Value()
	before, after := s.Before[dimension], s.After[dimension]
	switch {
	case !isSizeKnown || axis.Size < 1 || axis.Size > maxExtent/axis.Dilation:
		return opmeta.Unknown
	case isLengthKnown && axis.resolve(s.Padding, before, after) != nil:
		return opmeta.Unknown
	case isLengthKnown:
		return opmeta.Known(axis.Out)
	}
	growth := before + after - (axis.Size-1)*axis.Dilation
	if growth == 0 && axis.Stride == 1 {
		return length
	}
	return symbols.Derive(fmt.Sprint("window positions ", growth), length, opmeta.Known(axis.Stride))
}

// Convolution tells the kinds of convolution apart.
type Convolution struct {
	// Dims counts the spatial dimensions.
	Dims int
	// IsDepthwise gives each input channel filters of its own.
	IsDepthwise bool
}

// Shape is the shape function of a convolution of input 0 with the filter in input 1.
func (k Convolution) Shape(c *opmeta.ShapeContext) opmeta.Fact {
	spec, err := ReadSpec(c.Attrs, k.Dims)
	if err != nil {
		return opmeta.OfRank(k.Dims + 2)
	}
	filter := opmeta.OfRank(k.Dims + 2).Refine(c.Input(1))
	channels := filter.Dim(-1)
	if k.IsDepthwise {
		channels = c.Product(filter.Dim(-2), filter.Dim(-1))
	}
	return spec.OutputFact(c.Symbols, c.Input(0), filter.Dims[:k.Dims], channels)
}

// Cost is the cost function of the same.
func (k Convolution) Cost(c *opmeta.CostContext) opmeta.Cost {
	filter := c.Inputs[1]
	weightsPerOutput := filter.Len() / max(filter.Dim(-1), 1)
	if k.IsDepthwise {
		const slowdown = 4 // Loads bound a depthwise convolution, where arithmetic bounds a product.
		weightsPerOutput *= slowdown / max(filter.Dim(-2), 1)
	}
	return opmeta.Cost{Operations: 2 * c.Outputs[0].Len() * weightsPerOutput, Bytes: c.Traffic()}
}
