package translate

import (
	"math"

	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(7, "Upsample(X scales?) mode scales", func(n *node) value {
		if n.has(1) {
			return n.resize(resizing{scales: n.in(1), isLegacy: true})
		}
		return n.resize(resizing{scales: n.Const(tensor.Vector(n.floatsAttr("scales")...)), isLegacy: true})
	})
	standard.define(10, "Resize(X roi? scales? sizes?) antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "+
		"extrapolation_value keep_aspect_ratio_policy mode nearest_mode", func(n *node) value {
		if n.version == 10 {
			return n.resize(resizing{scales: n.in(1), isLegacy: true})
		}
		return n.resize(resizing{region: n.in(1), scales: n.in(2), sizes: n.in(3)})
	})
}

// resizing holds the inputs of a node, in any version.
type resizing struct {
	region, scales, sizes value
	isLegacy              bool
}

// resizedAxis is what becomes of one axis. size is an int64 scalar, and the others are float32 scalars.
type resizedAxis struct {
	axis                    int
	size, scale, start, end value
	// isExact tells that the scale is the ratio of the sizes.
	isExact bool
}

func (n *node) resize(r resizing) value {
	how := attrs{
		"mode": n.choice("mode", "nearest", "linear", "cubic", "bilinear"), "coordinates": n.textAttr("coordinate_transformation_mode", "half_pixel"),
		"rounding": n.textAttr("nearest_mode", "round_prefer_floor"), "cubic_a": float32(n.floatAttr("cubic_coeff_a", -0.75)),
		"antialias": n.flag("antialias"), "excludes_outside": n.flag("exclude_outside"),
	}
	if how["mode"] == "bilinear" {
		how["mode"] = "linear"
	}
	if r.isLegacy {
		how["coordinates"] = "asymmetric"
		how["rounding"] = "legacy"
	}
	crops := how["coordinates"] == "tf_crop_and_resize"
	axes := n.resizedAxes(r, crops)
	x := n.in(0)
	if y := n.resizeAsImage(x, axes, how); isGiven(y) {
		return y
	}
	isInside := n.Const(tensor.Scalar(true))
	if how["mode"] != "nearest" {
		x = n.asFloat(x)
	}
	for _, a := range axes {
		taps := n.Node(onnxops.ResizeTaps, how, n.Size(x, a.axis), a.size, a.scale, a.start, a.end)
		isInside = n.Op("LogicalAnd", isInside, n.alignedAt(taps[2], a.axis, n.Rank(x)))
		if how["mode"] == "nearest" {
			x = n.Gather(x, n.Reshape(taps[0], a.size), a.axis)
			continue
		}
		weights := n.ExpandDims(n.Cast(taps[1], x.DType()), emit.Count(2, n.Rank(x)+1-a.axis)...)
		x = n.Reduce("Sum", n.Mul(n.Gather(x, taps[0], a.axis), weights), false, a.axis)
	}
	if crops {
		x = n.Select(isInside, x, n.Number(x, n.floatAttr("extrapolation_value", 0)))
	}
	if x.DType() != n.in(0).DType() && how["mode"] == "cubic" { // It overshoots.
		refuse("cubic resizing of integers")
	}
	return n.Cast(x, n.in(0).DType())
}

// resizedAxes leaves out the axes that are known to stay as they are.
func (n *node) resizedAxes(r resizing, crops bool) (resized []resizedAxis) {
	x := n.in(0)
	axes := mapped(n.intsAttr("axes"), func(axis int) int { return n.Axis(x, axis) })
	if len(axes) == 0 {
		axes = emit.Count(0, n.Rank(x))
	}
	hasSizes := !n.isEmpty(r.sizes)
	emit.Require(hasSizes || !n.isEmpty(r.scales), "there are neither scales nor sizes")
	given := r.scales
	if hasSizes {
		given = r.sizes
	}
	given = n.Assert(given, n.Op("Equal", n.Size(given, 0), n.Int(len(axes))), "there must be a scale or a size for each axis")
	asFloat := func(x value) value { return n.Cast(x, tensor.Float32) }
	lengths := n.Vector(mapped(axes, func(axis int) value { return n.Size(x, axis) })...)
	policy := n.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	for i, axis := range axes {
		length := n.Size(x, axis)
		a := resizedAxis{axis: axis, start: asFloat(n.Int(0)), end: asFloat(n.Int(1))}
		switch {
		case !hasSizes:
			a.scale = n.Element(given, i)
			a.size = n.Cast(n.Mul(asFloat(length), a.scale), tensor.Int64)
			if scale, isKnown := n.KnownNumber(a.scale); isKnown && scale == math.Trunc(scale) && scale >= 1 && scale <= maxCount {
				a.size = n.Mul(length, n.Int(int(scale)))
				a.isExact = true
			}
		case policy == "stretch":
			a.size = n.Element(given, i)
			a.scale = n.Div(asFloat(a.size), asFloat(length))
			a.isExact = true
		default:
			extreme := map[string]string{"not_larger": "Min", "not_smaller": "Max"}[policy]
			a.scale = n.Reduce(extreme, n.Div(asFloat(given), asFloat(lengths)), false, 0)
			a.size = n.Cast(n.Shift(n.Mul(asFloat(length), a.scale), 0.5), tensor.Int64)
		}
		if crops && !n.isEmpty(r.region) {
			a.start = asFloat(n.Element(r.region, i))
			a.end = asFloat(n.Element(r.region, len(axes)+i))
		}
		if crops || !a.isExact || n.Fact(a.size).Element() != n.Fact(x).Dim(axis) {
			resized = append(resized, a)
		}
	}
	return resized
}

// resizeAsImage uses TensorFlow's ops where they sample the same places, and otherwise returns the zero value.
func (n *node) resizeAsImage(x value, axes []resizedAxis, how attrs) value {
	if n.Rank(x) != 4 || x.DType() != tensor.Float32 || len(axes) != 2 || axes[0].axis != 2 || axes[1].axis != 3 || n.flag("antialias") {
		return value{}
	}
	isExact, isDoubling, isSeveral := true, true, true
	for _, a := range axes {
		scale, _ := n.KnownNumber(a.scale)
		size, _ := n.KnownNumber(a.size)
		fraction, _ := math.Frexp(scale)
		isExact = isExact && a.isExact
		isDoubling = isDoubling && scale > 1 && fraction == 0.5 // Other ratios round, and may pick a neighbour.
		isSeveral = isSeveral && (scale > 1 || size > 1)
	}
	coordinates := how["coordinates"]
	hasCenters := coordinates == "half_pixel" || coordinates == "pytorch_half_pixel" && isSeveral
	roundsDown := how["rounding"] == "floor" || how["rounding"] == "legacy"
	op := "ResizeBilinear"
	sampling := attrs{"half_pixel_centers": hasCenters, "align_corners": coordinates == "align_corners"}
	switch {
	case !isExact:
		return value{}
	case how["mode"] == "nearest" && isDoubling && coordinates == "asymmetric" && roundsDown:
		op = "ResizeNearestNeighbor"
	case how["mode"] != "linear" || !hasCenters && coordinates != "align_corners" && coordinates != "asymmetric":
		return value{}
	}
	sizes := n.Vector(axes[0].size, axes[1].size)
	if n.Fact(sizes).Values == nil || !isDoubling {
		sizes = n.Op("Minimum", sizes, n.Int(math.MaxInt32))
	}
	return n.channelsLast(x, 2, func(x value) value { return n.OpWith(op, sampling, x, n.Cast(sizes, tensor.Int32)) })
}
