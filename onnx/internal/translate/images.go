package translate

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(10, "RoiAlign(X rois batch_indices) coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale", roiAlign)
	standard.define(10, "NonMaxSuppression(boxes scores max_output_boxes_per_class? iou_threshold? score_threshold?) center_point_box", suppress)
	standard.define(20, "ImageDecoder(encoded_stream) pixel_format", decodeImage).except("Other formats than JPEG, PNG, BMP and GIF")
}

func roiAlign(n *node) value {
	coordinates := []string{"half_pixel", "output_half_pixel"}
	if n.version < 16 {
		slices.Reverse(coordinates)
	}
	pooled := n.OpWith(onnxops.RoiAlign, attrs{
		"height": n.countAttr("output_height", 1), "width": n.countAttr("output_width", 1), "samples": n.intAttr("sampling_ratio", 0),
		"scale": float32(n.floatAttr("spatial_scale", 1)), "takes_max": n.choice("mode", "avg", "max") == "max",
		"half_pixel": n.choice("coordinate_transformation_mode", coordinates...) == "half_pixel",
	}, n.Cast(n.in(0), tensor.Float32), n.Cast(n.in(1), tensor.Float32), n.in(2))
	return n.Cast(pooled, n.in(0).DType())
}

func suppress(n *node) value {
	boxes := n.in(0)
	if n.flag("center_point_box") {
		parts := n.Split(boxes, -1, 2)
		half := n.Scale(parts[1], 0.5)
		boxes = n.Concat(-1, n.Sub(parts[0], half), n.Add(parts[0], half))
	}
	setting := func(input int, byDefault value) value { return n.Scalar(cmp.Or(n.in(input), byDefault)) }
	return n.Op(onnxops.SuppressBoxes, boxes, n.in(1), setting(2, n.Int(0)), setting(3, n.Number(boxes, 0)), setting(4, n.Number(boxes, math.Inf(-1))))
}

func decodeImage(n *node) value {
	const jpegMarker = 0xff
	bytes := n.OfRank(n.in(0), 1, "the stream")
	contents := n.Op(onnxops.BytesAsString, bytes)
	isJPEG := n.Op("Equal", n.Element(bytes, 0), n.Number(bytes, jpegMarker))
	rgb := n.branch(isJPEG, func(n *node) []value {
		return []value{n.OpWith("DecodeJpeg", attrs{"channels": 3, "dct_method": "INTEGER_ACCURATE"}, n.scope.capture(contents))}
	}, func(n *node) []value {
		return []value{n.OpWith("DecodeImage", attrs{"channels": 3, "expand_animations": false}, n.scope.capture(contents))}
	})[0]
	switch n.choice("pixel_format", "RGB", "BGR", "Grayscale") {
	case "BGR":
		return n.Op("ReverseV2", rgb, n.Ints(-1))
	case "Grayscale": // BT.601's weights, in 16 bits.
		luma := n.Reduce("Sum", n.Mul(n.Cast(rgb, tensor.Int64), n.Ints(19595, 38470, 7471)), true, -1)
		return n.Cast(n.Div(n.Shift(luma, 1<<15), n.Int(1<<16)), tensor.Uint8)
	}
	return rgb
}
