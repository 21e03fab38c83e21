package matrix

// FilterRow places one row of a depthwise filter.
type FilterRow struct {
	// In is the offset of the input pixel at position First, and Weights that of the row's first tap.
	In, Weights int
}

// Strip is the arguments of a depthwise convolution that makes a few neighbouring output pixels. Output p
// takes tap t of each row from the input at position p*stride+t. Positions outside [First, End) are padding.
// Weights and Bias are read to the end of their last vector.
type Strip struct {
	In, Weights, Bias, Out []float32
	Rows                   []FilterRow
	Channels, Pixels       int
	First, End             int
	// The strides lead from one position, tap and output to the next.
	InStride, WeightStride, OutStride int
	Clamp                             Clamp
}

// HasStrip reports whether there is a kernel for filter rows of that width and stride. Any filter can be
// cut into rows of width 1, whose stride is 1 because it can be part of InStride.
func HasStrip(width, stride int) bool {
	return width == 1 && stride == 1 || (width == 3 || width == 5 || width == 7) && (stride == 1 || stride == 2)
}

// Depthwise computes a strip. s.First is less than width.
func (k *Kernels) Depthwise(s *Strip, width, stride int) {
	padded := k.Padded(s.Channels)
	require(HasStrip(width, stride) && s.Channels > 0 && s.Pixels > 0 && s.Pixels <= k.StripPixels && s.First < width &&
		s.First|s.InStride|s.WeightStride|s.OutStride >= 0 &&
		padded <= len(s.Bias) && (s.Pixels-1)*s.OutStride+s.Channels <= len(s.Out))
	for _, row := range s.Rows {
		require(row.In|row.Weights >= 0 && row.Weights+(width-1)*s.WeightStride+padded <= len(s.Weights) &&
			(s.End <= s.First || row.In+(s.End-s.First-1)*s.InStride+s.Channels <= len(s.In)))
	}
	if k.isa == scalar {
		s.compute(width, stride)
	} else {
		vectorDepthwise(k.isa, width*2+stride, s)
	}
}

// compute is the Go twin of the depthwise kernels.
func (s *Strip) compute(width, stride int) {
	for p := range s.Pixels {
		out := s.Out[p*s.OutStride:][:s.Channels]
		copy(out, s.Bias)
		for _, row := range s.Rows {
			for x := max(p*stride, s.First); x < min(p*stride+width, s.End); x++ {
				in := s.In[row.In+(x-s.First)*s.InStride:][:len(out)]
				weights := s.Weights[row.Weights+(x-p*stride)*s.WeightStride:][:len(out)]
				for c := range out {
					out[c] += in[c] * weights[c]
				}
			}
		}
		for c, sum := range out {
			out[c] = s.Clamp.apply(sum)
		}
	}
}
