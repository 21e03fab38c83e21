// Package ranges is the arithmetic of TensorFlow's Dequantize and QuantizeV2, which kernels and passes share.
// It keeps TensorFlow's order of steps in float32, since a level can hang on the last bit.
package ranges

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// WholeTensor is the axis that asks for one range.
const WholeTensor = -1

// The modes besides MIN_COMBINED.
const minFirst, scaled = "MIN_FIRST", "SCALED"

// Scheme is how a node relates integers to a range.
type Scheme struct {
	Axis int

	mode                 string
	lowest, highest      float64
	isNarrow, tiesToEven bool
	minimumRange         float32
}

// Read takes the attributes of either op.
func Read(attrs opmeta.Attrs) (Scheme, error) {
	s := Scheme{tiesToEven: string(attrs["round_mode"].GetS()) == "HALF_TO_EVEN", minimumRange: attrs["ensure_minimum_range"].GetF()}
	var dtype tensor.DType
	err := cmp.Or(attrs.Get("T", &dtype), attrs.Get("mode", &s.mode), attrs.Get("axis", &s.Axis), attrs.Get("narrow_range", &s.isNarrow))
	levels := math.Ldexp(1, 8*dtype.Size())
	if !dtype.Storage().IsUnsigned() {
		s.lowest = -levels / 2
	}
	s.highest = s.lowest + levels - 1
	switch {
	case err != nil:
	case s.mode == minFirst && s.Axis != WholeTensor:
		err = status.Errorf(status.Unimplemented, "the mode MIN_FIRST takes no axis")
	case s.tiesToEven && s.mode != scaled:
		err = status.Errorf(status.InvalidArgument, "the round_mode HALF_TO_EVEN needs the mode SCALED, not %s", s.mode)
	}
	return s, err
}

func (s *Scheme) firstLevel() float32 {
	if s.isNarrow {
		return float32(s.lowest + 1)
	}
	return float32(s.lowest)
}

// Line maps a level to (level + Shift)*Step + Origin.
type Line struct{ Shift, Step, Origin float32 }

// At returns the float that a level stands for.
func (l Line) At(level float32) float32 {
	return float32((level+l.Shift)*l.Step) + l.Origin // Converting keeps the two from being fused.
}

// Line returns what Dequantize does within a range.
func (s *Scheme) Line(low, high float32) Line {
	step := float32(float64(high-low) / (s.highest - s.lowest))
	switch {
	case s.mode == scaled && s.lowest == 0:
		return Line{Step: high / float32(s.highest)}
	case s.mode == scaled:
		return Line{Step: max(low/s.firstLevel(), high/float32(s.highest))}
	case s.mode != minFirst:
		return Line{Shift: float32(-s.lowest), Step: step, Origin: low}
	case low != high:
		low = round(low/step) * step
	}
	return Line{Step: step, Origin: low - float32(s.lowest)*step}
}

func round(x float32) float32 { return float32(math.Round(float64(x))) }

// Rounding is what QuantizeV2 does within a range.
type Rounding struct {
	*Scheme
	// Low and High are the range, once it includes zero and is wide enough.
	Low, High float32
	scale     float32
}

// Rounding adjusts a range.
func (s *Scheme) Rounding(low, high float32) Rounding {
	r := Rounding{Scheme: s, Low: min(low, 0)}
	r.High = max(0, high, r.Low+max(1, low, -low, high, -high)*s.minimumRange)
	if s.mode != scaled {
		r.scale = float32((s.highest - s.lowest) / float64(r.High-r.Low))
		return r
	}
	first, last := s.firstLevel(), float32(s.highest)
	r.scale = math.MaxFloat32
	if first*r.Low > 0 {
		r.scale = first / r.Low
	}
	if last*r.High > 0 {
		r.scale = min(r.scale, last/r.High)
	}
	r.Low = first / r.scale
	r.High = last / r.scale
	return r
}

// Level returns the integer for x. NaN gives the lowest.
func (r *Rounding) Level(x float32) int64 {
	clamped := max(min(x, r.High), r.Low)
	var level float32
	switch {
	case r.mode == minFirst:
		const lastFloatInInt32 = 1<<31 - 128
		level = min(round(x*r.scale)-(round(r.Low*r.scale)-float32(r.lowest)), lastFloatInInt32)
	case r.tiesToEven:
		level = float32(math.RoundToEven(float64(clamped * r.scale)))
	case r.mode == scaled:
		level = round(clamped * r.scale)
	default:
		level = round(float32((clamped-r.Low)*r.scale) + float32(r.lowest)) // As in [Line.At].
	}
	if !(float64(level) > r.lowest) {
		return int64(r.lowest)
	}
	return int64(min(float64(level), r.highest))
}
