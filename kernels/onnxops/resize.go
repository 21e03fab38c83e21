package onnxops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
)

// ResizeTaps tells how to resize an axis of some length to another size. Output i is the sum over t of
// weights[t, i] times the element at positions[t, i]. is_inside tells whether its place lies within the axis.
// start and end bound the region that "tf_crop_and_resize" samples.
const ResizeTaps = "_KfrtResizeTaps"

func init() {
	perOutput := func(c *opmeta.ShapeContext) opmeta.Fact { return opmeta.Shaped(c.Size(c.Input(1).Element())) }
	perTap := func(c *opmeta.ShapeContext) opmeta.Fact { return perOutput(c).Splice(0, 0, opmeta.Unknown) }
	kernelkit.Define(opmeta.Op(ResizeTaps).Input("length: int64", "size: int64", "scale: float", "start: float", "end: float").
		Output("positions: int64", "weights: float", "is_inside: bool").
		Attr("mode: {'nearest', 'linear', 'cubic'}", "cubic_a: float", "antialias: bool", "excludes_outside: bool").
		Attr("rounding: {'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil', 'legacy'}").
		Attr("coordinates: {'half_pixel', 'half_pixel_symmetric', 'pytorch_half_pixel', 'tf_half_pixel_for_nn', 'align_corners', 'asymmetric', "+
			"'tf_crop_and_resize'}").Shape(perTap, perTap, perOutput), newResizeTaps)
}

type resizeTaps struct {
	mode, rounding, coordinates  string
	cubicA                       float32
	antialiases, excludesOutside bool
}

// resizedAxis holds the inputs. Places are worked out in float32, as ONNX Runtime's are.
type resizedAxis struct{ length, size, scale, start, end float32 }

func newResizeTaps(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	r := new(resizeTaps)
	return r, readAttrs(c, map[string]any{
		"mode": &r.mode, "rounding": &r.rounding, "coordinates": &r.coordinates, "cubic_a": &r.cubicA,
		"antialias": &r.antialiases, "excludes_outside": &r.excludesOutside,
	})
}

func (r *resizeTaps) Compute(ctx *fallback.OpKernelContext) error {
	length, lengthErr := kernelkit.Int(ctx.Input(0), "length")
	size, sizeErr := kernelkit.Int(ctx.Input(1), "size")
	scale, scaleErr := kernelkit.Scalar[float32](ctx.Input(2), "scale")
	start, startErr := kernelkit.Scalar[float32](ctx.Input(3), "start")
	end, endErr := kernelkit.Scalar[float32](ctx.Input(4), "end")
	if err := cmp.Or(lengthErr, sizeErr, scaleErr, startErr, endErr); err != nil {
		return err
	}
	if isPositive := scale > 0; size < 0 || size > 0 && (!isPositive || length <= 0) {
		return invalid("an axis of size %d cannot be scaled by %g to size %d", length, scale, size)
	}
	// Antialiasing widens the filter as the axis shrinks.
	stretch := 1.0
	if r.antialiases && r.mode != "nearest" && size > 0 {
		stretch = max(1/float64(scale), 1)
	}
	radius := map[string]float64{"linear": 1, "cubic": 2}[r.mode] * stretch
	taps := int(min(max(2*math.Ceil(radius), 1), math.MaxInt32))
	positions, positionsErr := kernelkit.Output[int64](ctx, 0, taps, size)
	weights, weightsErr := kernelkit.Output[float32](ctx, 1, taps, size)
	isInside, insideErr := kernelkit.Output[bool](ctx, 2, size)
	if err := cmp.Or(positionsErr, weightsErr, insideErr); err != nil {
		return err
	}
	axis := resizedAxis{float32(length), float32(size), scale, start, end}
	last := float64(length - 1)
	for i := range size {
		place := float64(r.place(float32(i), axis))
		isInside[i] = place >= 0 && place <= last
		if math.IsNaN(place) || math.IsInf(place, 0) {
			return invalid("the region from %g to %g, at a scale of %g, is not finite", start, end, scale)
		}
		if r.mode == "nearest" {
			positions[i] = int64(max(0, min(r.nearest(place, scale), last)))
			weights[i] = 1
			continue
		}
		if r.mode == "linear" && stretch == 1 {
			place = max(0, min(place, last))
		}
		var sum float32
		for t := range taps {
			position := math.Floor(place) + float64(t+1-taps/2)
			weight := float32(r.filter(math.Abs(position-place) / stretch))
			if r.excludesOutside && (position < 0 || position > last) {
				weight = 0
			}
			positions[t*size+i] = int64(max(0, min(position, last)))
			weights[t*size+i] = weight
			sum += weight
		}
		if (stretch > 1 || r.excludesOutside) && sum != 0 {
			for t := range taps {
				weights[t*size+i] /= sum
			}
		}
	}
	return nil
}

// place returns where an output lies in the input.
func (r *resizeTaps) place(i float32, a resizedAxis) float32 {
	centered := (i+0.5)/a.scale - 0.5
	switch r.coordinates {
	case "asymmetric":
		return i / a.scale
	case "tf_half_pixel_for_nn":
		return (i + 0.5) / a.scale
	case "half_pixel_symmetric":
		return a.length/2*(1-a.size/(a.scale*a.length)) + centered
	case "pytorch_half_pixel":
		if a.size == 1 {
			return 0
		}
	case "align_corners":
		return i * (a.length - 1) / max(a.size-1, 1)
	case "tf_crop_and_resize":
		if a.size == 1 {
			return (a.start + a.end) * (a.length - 1) / 2
		}
		return float32(a.start*(a.length-1)) + i*(a.end-a.start)*(a.length-1)/(a.size-1)
	}
	return centered
}

func (r *resizeTaps) nearest(place float64, scale float32) float64 {
	switch {
	case r.rounding == "round_prefer_floor":
		return math.Ceil(place - 0.5)
	case r.rounding == "round_prefer_ceil":
		return math.Floor(place + 0.5)
	case r.rounding == "ceil" || r.rounding == "legacy" && scale < 1:
		return math.Ceil(place)
	}
	return math.Floor(place)
}

// filter returns the weight of an element at some distance.
func (r *resizeTaps) filter(d float64) float64 {
	switch a := float64(r.cubicA); {
	case r.mode == "linear":
		return max(1-d, 0)
	case d <= 1:
		return ((a+2)*d-a-3)*d*d + 1
	case d < 2:
		return a * (d - 1) * (d - 2) * (d - 2)
	}
	return 0
}
