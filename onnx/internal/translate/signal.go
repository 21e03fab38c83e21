package translate

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(17, "DFT(input dft_length? axis?) axis inverse onesided", fourierTransform)
	standard.define(17, "STFT(signal frame_step window? frame_length?) onesided", shortTimeTransform)
	standard.define(17, "HannWindow(size) output_datatype periodic", func(n *node) value { return n.cosineWindow(0.5, -0.5) })
	standard.define(17, "BlackmanWindow(size) output_datatype periodic", func(n *node) value { return n.cosineWindow(0.42, -0.5, 0.08) })
	standard.define(17, "HammingWindow(size) output_datatype periodic alpha beta", func(n *node) value {
		if n.version < 29 {
			return n.cosineWindow(25.0/46, -21.0/46)
		}
		return n.cosineWindow(n.floatAttr("alpha", 0.54), -n.floatAttr("beta", 0.46))
	})
	standard.define(17, "MelWeightMatrix(num_mel_bins dft_length sample_rate lower_edge_hertz upper_edge_hertz) output_datatype", melWeights)
}

func complexOf(dtype tensor.DType) tensor.DType {
	if dtype == tensor.Float64 {
		return tensor.Complex128
	}
	return tensor.Complex64
}

// signalOf takes a tensor whose last axis holds a real number, or the two parts of a complex one.
func (n *node) signalOf(x value) value {
	count := n.KnownSize(x, -1, "the signal")
	emit.Require(count == 1 || count == 2, "the signal's last size must be 1 or 2, not %d", count)
	if count == 1 {
		return n.Squeeze(x, -1)
	}
	return n.OpWith("Complex", attrs{"Tout": complexOf(x.DType())}, n.Node("Unpack", attrs{"num": 2, "axis": -1}, x)...)
}

// partsOf undoes signalOf.
func (n *node) partsOf(z value) value {
	if !z.DType().IsComplex() {
		return n.ExpandDims(z, -1)
	}
	part := attrs{"Tout": n.in(0).DType()}
	return n.OpWith("Pack", attrs{"axis": -1}, n.OpWith("Real", part, z), n.OpWith("Imag", part, z))
}

// fitted cuts or pads the last axis to a length.
func (n *node) fitted(z, length value) value {
	z = n.Slice(z, -1, n.Int(0), length)
	return n.paddedAlong(z, -1, margin{after: n.Sub(length, n.Size(z, -1))})
}

// spectrum transforms the last axis, which has that length, forward.
func (n *node) spectrum(z, length value, isOneSided bool) value {
	dtype := complexOf(n.in(0).DType())
	if !isOneSided {
		return n.Op("FFT", n.Cast(z, dtype))
	}
	emit.Require(!z.DType().IsComplex(), "a one-sided transform needs a real signal")
	return n.OpWith("RFFT", attrs{"Tcomplex": dtype}, z, n.Cast(n.Vector(length), tensor.Int32))
}

func fourierTransform(n *node) value {
	axis := n.in(2)
	switch {
	case n.version < 20:
		axis = n.Int(n.intAttr("axis", 1))
	case !isGiven(axis):
		axis = n.Int(-2)
	}
	rank := n.Rank(n.in(0))
	axis = n.checkedIndices(n.fromStart(n.Scalar(axis), n.Int(rank)), n.Int(rank-1), "the axis is not one of the signal's")
	// Exchanging the axis with the last is its own inverse.
	order := n.replaced(n.Iota(n.Int(rank-1)), n.Vector(axis, n.Int(rank-2)), n.Vector(n.Int(rank-2), axis))
	z := n.OfRank(n.Op("Transpose", n.signalOf(n.in(0)), order), rank-1, "the signal")
	isInverse := n.flag("inverse")
	isOneSided := n.flag("onesided")
	length := n.Size(z, -1)
	if isInverse && isOneSided {
		length = n.Mul(n.Sub(length, n.Int(1)), n.Int(2))
	}
	length = cmp.Or(n.position(1), length)
	dtype := complexOf(n.in(0).DType())
	switch {
	case !isInverse:
		z = n.spectrum(n.fitted(z, length), length, isOneSided)
	case isOneSided:
		z = n.fitted(n.Cast(z, dtype), n.Add(n.Div(length, n.Int(2)), n.Int(1)))
		z = n.OpWith("IRFFT", attrs{"Treal": n.in(0).DType()}, z, n.Cast(n.Vector(length), tensor.Int32))
	default:
		z = n.Op("IFFT", n.fitted(n.Cast(z, dtype), length))
	}
	return n.partsOf(n.Op("Transpose", z, order))
}

func shortTimeTransform(n *node) value {
	z := n.in(0)
	if n.Rank(z) != 2 {
		z = n.signalOf(n.OfRank(z, 3, "the signal"))
	}
	length := n.Size(z, 1)
	if n.has(2) {
		length = n.Size(n.in(2), 0)
	}
	length = cmp.Or(n.position(3), length)
	starts := n.Op("Range", n.Int(0), n.Add(n.Sub(n.Size(z, 1), length), n.Int(1)), n.position(1))
	frames := n.Gather(z, n.Add(n.ExpandDims(starts, 1), n.Iota(length)), 1)
	if n.has(2) {
		frames = n.Mul(frames, n.Cast(n.in(2), z.DType()))
	}
	return n.partsOf(n.spectrum(frames, length, n.intAttr("onesided", 1) != 0))
}

// cosineWindow sums the harmonics of one period, by their coefficients.
func (n *node) cosineWindow(coefficients ...float64) value {
	size := n.position(0)
	period := n.asFloat(size)
	if n.intAttr("periodic", 1) == 0 {
		period = n.Shift(period, -1)
	}
	angles := n.Div(n.Scale(n.asFloat(n.Iota(size)), 2*math.Pi), period)
	var sum value
	for harmonic, coefficient := range coefficients {
		sum = n.plus(n.Scale(n.Op("Cos", n.Scale(angles, float64(harmonic))), coefficient), sum)
	}
	return n.Cast(sum, n.dtypeAttr("output_datatype", tensor.Float32))
}

// melWeights gives each band a triangle whose corners are whole bins of the spectrum.
func melWeights(n *node) value {
	number := func(input int) value { return n.Cast(n.Scalar(n.in(input)), tensor.Float64) }
	// The mel scale is a multiple of this, and the factor cancels.
	mel := func(hertz value) value { return n.Op("Log1p", n.Scale(hertz, 1.0/700)) }
	lowest := mel(number(3))
	step := n.Div(n.Sub(mel(number(4)), lowest), n.Shift(number(0), 2))
	hertz := n.Scale(n.Op("Expm1", n.Add(n.Mul(n.asFloat(n.Iota(n.Shift(n.position(0), 2))), step), lowest)), 700)
	corners := n.Op("Floor", n.Div(n.Mul(n.Shift(number(1), 1), hertz), number(2)))
	left := n.Slice(corners, 0, n.Int(0), n.Int(-2))
	center := n.Slice(corners, 0, n.Int(1), n.Int(-1))
	right := n.Slice(corners, 0, n.Int(2), value{})
	bins := n.ExpandDims(n.asFloat(n.Iota(n.Shift(n.Div(n.position(1), n.Int(2)), 1))), 1)
	rising := n.Op("DivNoNan", n.Sub(bins, left), n.Sub(center, left))
	falling := n.Op("DivNoNan", n.Sub(right, bins), n.Sub(right, center))
	weights := n.Select(n.Op("Equal", bins, center), n.Number(bins, 1), n.Op("Relu", n.Select(n.Op("Less", bins, center), rising, falling)))
	return n.Cast(weights, n.dtypeAttr("output_datatype", tensor.Float32))
}
