// Package window is the geometry of a window that slides over images or volumes, shared by convolution,
// pooling and patch extraction: by their kernels, their shape functions and the passes that rewrite them.
package window

import (
	"math"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxExtent bounds sizes, steps and paddings, so that the arithmetic on them cannot overflow.
const maxExtent = math.MaxInt32 / 2

// Axis is the window's movement along one spatial dimension.
type Axis struct {
	// In and Out are the lengths of the input and the output.
	In, Out int
	// Size counts the window's taps, which are Dilation apart.
	Size, Stride, Dilation int
	// Before is the padding in front of the input.
	Before int
}

// Start returns the input position of output o's first tap. It is negative inside the padding.
func (a *Axis) Start(o int) int { return o*a.Stride - a.Before }

// Taps returns the range of output o's taps that lie inside the input.
func (a *Axis) Taps(o int) (lo, hi int) {
	start := a.Start(o)
	if a.Dilation == 1 { // This runs for every line, where divisions show.
		hi = min(max(a.In-start, 0), a.Size)
		return min(max(-start, 0), hi), hi
	}
	hi = min(max(ceilDiv(a.In-start, a.Dilation), 0), a.Size)
	return min(max(ceilDiv(-start, a.Dilation), 0), hi), hi
}

// Interior returns the range of outputs whose taps all lie inside the input.
func (a *Axis) Interior() (lo, hi int) {
	lo = min(ceilDiv(a.Before, a.Stride), a.Out)
	return lo, min(max(ceilDiv(a.In+a.Before-(a.Size-1)*a.Dilation, a.Stride), lo), a.Out)
}

// ceilDiv rounds up, for positive a. For any other a its result is at most 0.
func ceilDiv(a, b int) int { return (a + b - 1) / b }

// Geometry is a window's movement over one input. An image is a volume of depth 1.
type Geometry struct {
	Batch, Channels      int
	Depth, Height, Width Axis
}

// InPixels returns the positions in one batch entry of the input.
func (g *Geometry) InPixels() int { return g.Depth.In * g.Height.In * g.Width.In }

// OutPixels returns the positions in one batch entry of the output.
func (g *Geometry) OutPixels() int { return g.Depth.Out * g.Height.Out * g.Width.Out }

// Taps returns the positions in the window.
func (g *Geometry) Taps() int { return g.Depth.Size * g.Height.Size * g.Width.Size }

// Spec is what attributes say of a window. Its arrays are in the order depth, height, width.
type Spec struct {
	// Dims counts the spatial dimensions: 1, 2 or 3. They are the last ones of each array.
	Dims               int
	ChannelsFirst      bool
	Strides, Dilations [3]int
	Padding            opmeta.Padding
	// Before and After are explicit paddings.
	Before, After [3]int
}

// The places of the spatial dimensions in the arrays of a [Spec].
const (
	Depth = iota
	Height
	Width
)

// Dense is the strides or the dilations of a window that skips nothing.
var Dense = [3]int{1, 1, 1}

// IsStrided reports whether the window skips positions.
func (s *Spec) IsStrided() bool { return s.Strides != Dense }

// IsDilated reports whether the window's taps are apart.
func (s *Spec) IsDilated() bool { return s.Dilations != Dense }

// IsUnpadded reports whether the window never leaves the input, whatever its size.
func (s *Spec) IsUnpadded() bool {
	return s.Padding != opmeta.PaddingSame && s.Before == [3]int{} && s.After == [3]int{}
}

// AddPadding pads one dimension further. It reports false if the padding is SAME, or would be out of range.
func (s *Spec) AddPadding(dimension, before, after int) bool {
	if s.Padding == opmeta.PaddingSame || min(before, after) < 0 ||
		before > maxExtent/2-s.Before[dimension] || after > maxExtent/2-s.After[dimension] {
		return false
	}
	s.Padding = opmeta.PaddingExplicit
	s.Before[dimension] += before
	s.After[dimension] += after
	return true
}

// MakeExplicit spells out the SAME padding of a window of that size. It reports false if the padding
// depends on the input, as it does with strides, or is out of range.
func (s *Spec) MakeExplicit(size [3]int) bool {
	if s.Padding != opmeta.PaddingSame {
		return true
	}
	if s.IsStrided() {
		return false
	}
	s.Padding = opmeta.PaddingValid
	for dimension, taps := range size {
		if taps < 1 || taps > maxExtent/s.Dilations[dimension] {
			return false
		}
		total := (taps - 1) * s.Dilations[dimension]
		if !s.AddPadding(dimension, total/2, total-total/2) {
			return false
		}
	}
	return true
}

// Resolve works out the geometry of a window of the given size over an input in the spec's layout.
func (s *Spec) Resolve(input tensor.Shape, size [3]int) (Geometry, error) {
	if len(input) != s.Dims+2 {
		return Geometry{}, status.Errorf(status.InvalidArgument, "input must have rank %d, got shape %s", s.Dims+2, input.String())
	}
	g := Geometry{Batch: input[0], Channels: input[s.channelAxis()]}
	in := [3]int{1, 1, 1}
	copy(in[3-s.Dims:], input[s.firstSpatialAxis():])
	for i, axis := range [3]*Axis{&g.Depth, &g.Height, &g.Width} {
		*axis = Axis{In: in[i], Size: size[i], Stride: s.Strides[i], Dilation: s.Dilations[i]}
		if err := axis.resolve(s.Padding, s.Before[i], s.After[i]); err != nil {
			return Geometry{}, err
		}
	}
	return g, nil
}

func (a *Axis) resolve(padding opmeta.Padding, before, after int) error {
	if a.Size < 1 || a.Size > maxExtent/a.Dilation || a.In < 0 || a.In > maxExtent {
		return status.Errorf(status.InvalidArgument, "a window of size %d and dilation %d over %d positions is out of range", a.Size, a.Dilation, a.In)
	}
	span := (a.Size-1)*a.Dilation + 1
	if padding == opmeta.PaddingSame {
		a.Out = ceilDiv(a.In, a.Stride)
		a.Before = max((a.Out-1)*a.Stride+span-a.In, 0) / 2
		return nil
	}
	// As in TensorFlow the division rounds toward zero, so a window that is a little too large gives no output.
	a.Before = before
	a.Out = (a.In + before + after - span + a.Stride) / a.Stride
	if a.Out < 0 {
		return status.Errorf(status.InvalidArgument, "a window that spans %d positions does not fit in %d", span, a.In+before+after)
	}
	return nil
}

// AppendOutputShape appends the shape of an output with that many channels, in the spec's layout.
func (s *Spec) AppendOutputShape(dst tensor.Shape, g *Geometry, channels int) tensor.Shape {
	out := [3]int{g.Depth.Out, g.Height.Out, g.Width.Out}
	if s.ChannelsFirst {
		return append(append(dst, g.Batch, channels), out[3-s.Dims:]...)
	}
	return append(append(append(dst, g.Batch), out[3-s.Dims:]...), channels)
}

func (s *Spec) channelAxis() int {
	if s.ChannelsFirst {
		return 1
	}
	return s.Dims + 1
}

func (s *Spec) firstSpatialAxis() int {
	if s.ChannelsFirst {
		return 2
	}
	return 1
}
