package qmatrix

import "slices"

const (
	// MinChannels is the fewest channels of a depthwise convolution.
	MinChannels = 16
	stripPixels = 4
)

// channelGroup describes the channels that fill two vectors, in the order of [Kernels.channelAt].
type channelGroup struct {
	first          int
	starts         [MinChannels]int32
	scales, biases [MinChannels]float32
}

// Depthwise is a packed depthwise filter. Its last group of channels may overlap the one before.
type Depthwise struct {
	groups []channelGroup
	// weights holds, for each group and each pair of taps, the two weights of each channel.
	weights            []int16
	tapPairs, channels int
}

// channelAt returns the channel in a lane of a group. Zipping words takes four from each 128 bits at a time.
func (k *Kernels) channelAt(lane int) int {
	vector := lane / k.lanes
	lane %= k.lanes
	return lane/4*8 + vector*4 + lane%4
}

// PackDepthwise packs weights of shape [taps, channels], less their zero points, for inputs with a zero point.
func (k *Kernels) PackDepthwise(weights []int16, inputZero uint8, scales, biases []float32) Depthwise {
	channels := len(scales)
	require(channels >= MinChannels && len(weights) > 0 && len(weights)%channels == 0)
	taps := len(weights) / channels
	width := 2 * k.lanes
	d := Depthwise{groups: make([]channelGroup, ceilDiv(channels, width)), tapPairs: ceilDiv(taps, 2), channels: channels}
	d.weights = make([]int16, len(d.groups)*d.tapPairs*2*width)
	for i := range d.groups {
		group := &d.groups[i]
		group.first = min(i*width, channels-width)
		for lane := range width {
			channel := group.first + k.channelAt(lane)
			group.scales[lane] = scales[channel]
			group.biases[lane] = biases[channel]
			for tap := range taps {
				weight := weights[tap*channels+channel]
				d.weights[((i*d.tapPairs+tap/2)*width+lane)*2+tap%2] = weight
				group.starts[lane] -= int32(inputZero) * int32(weight)
			}
		}
	}
	return d
}

// Strip is a run of output pixels of a depthwise convolution: level = round(clamp(sum·scale + bias)) + Zero.
type Strip struct {
	Depthwise
	In, Out []uint8
	// Taps lists where each tap lies from a pixel's first. If the filter has an odd count, one more follows.
	Taps []int
	// InStep counts the levels between the inputs of two pixels.
	Pixels, InStep int
	Bounds

	count int
}

// Convolve computes a strip.
func (k *Kernels) Convolve(s Strip) {
	require(s.Pixels > 0 && s.InStep >= 0 && s.tapPairs > 0 && len(s.Taps) == 2*s.tapPairs && len(s.Out) >= s.Pixels*s.channels)
	require(len(s.weights) == len(s.groups)*s.tapPairs*4*k.lanes)
	require(slices.Min(s.Taps) >= 0 && len(s.In) >= (s.Pixels-1)*s.InStep+slices.Max(s.Taps)+s.channels)
	if !k.isVector {
		k.stripGo(&s)
		return
	}
	s.count = s.Pixels / stripPixels
	if s.count > 0 {
		vectorStrip(stripPixels, &s)
	}
	done := s.count * stripPixels
	if done < s.Pixels {
		s.In = s.In[done*s.InStep:]
		s.Out = s.Out[done*s.channels:]
		s.count = 1
		vectorStrip(s.Pixels-done, &s)
	}
}

func (k *Kernels) stripGo(s *Strip) {
	width := 2 * k.lanes
	for pixel := range s.Pixels {
		for i := range s.groups {
			group := &s.groups[i]
			for lane := range width {
				channel := group.first + k.channelAt(lane)
				sum := group.starts[lane]
				for tap, offset := range s.Taps {
					sum += int32(s.In[pixel*s.InStep+offset+channel]) * int32(s.weights[((i*s.tapPairs+tap/2)*width+lane)*2+tap%2])
				}
				s.Out[pixel*s.channels+channel] = s.level(float32(sum)*group.scales[lane] + group.biases[lane])
			}
		}
	}
}
