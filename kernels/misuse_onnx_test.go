package kernels_test

import (
	"math"

	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// onnxCalls returns valid calls of the ops of package onnxops that are too particular to guess.
func onnxCalls() []conformance.Call {
	type attrs = map[string]any
	call := func(op string, values attrs, inputs ...*tensor.Tensor) conformance.Call {
		c := conformance.Call{Op: op, Attrs: opmeta.Attrs{}, Inputs: inputs}
		for name, value := range values {
			c.Attrs.Set(name, value)
		}
		return c
	}
	floats := func(shape ...int) *tensor.Tensor { return kerneltest.Random[float32](1, shape...) }
	half, two := tensor.Scalar[float32](0.5), tensor.Scalar[int64](2)
	tokens, _ := tensor.FromSlice([]int64{1, 2, 0, 1, 2, 2}, 2, 3) // The shape suits.
	sequence := tensor.NewHandle(tensor.Variant, []*tensor.Tensor{floats(2, 3), floats(2, 3), floats(2, 3)})
	return []conformance.Call{
		call(onnxops.FlatIndices, attrs{"axis": 1}, tokens, tensor.Vector[int64](2, 4)),
		call(onnxops.UniqueRows, attrs{"T": tensor.Int64, "sorted": false}, tokens),
		call(onnxops.Pool, attrs{
			"T": tensor.Float32, "reduction": "max", "auto_pad": "NOTSET", "size": []int{2, 3}, "strides": []int{1, 2}, "dilations": []int{2, 1},
			"before": []int{1, 0}, "after": []int{0, 1}, "rounds_up": true, "column_major": true,
		}, floats(1, 2, 5, 6)),
		call(onnxops.ResizeTaps, attrs{
			"mode": "cubic", "cubic_a": -0.75, "antialias": true, "excludes_outside": true, "rounding": "floor", "coordinates": "tf_crop_and_resize",
		}, tensor.Scalar[int64](4), two, half, half, half),
		call(onnxops.SuppressBoxes, nil, floats(2, 5, 4), floats(2, 3, 5), two, half, half),
		call(onnxops.RoiAlign, attrs{"height": 2, "width": 3, "samples": 0, "scale": 2.0, "half_pixel": true, "takes_max": false},
			floats(2, 3, 5, 6), floats(2, 4), tensor.Vector[int64](1, 0)),
		call(onnxops.Positions, attrs{"T": tensor.Int64, "keys": tokens}, tokens),
		call(onnxops.CountNGrams, attrs{
			"T": tensor.Int64, "pool": tensor.Vector[int64](1, 1, 2), "starts": []int{0, 1}, "columns": []int{1, 0}, "shortest": 1, "longest": 2, "skips": 1,
		}, tokens),
		call(onnxops.Forest, attrs{
			"T": tensor.Float32, "num_targets": 2, "aggregate": "MAX", "roots": []int{0}, "features": []int{0, 2}, "tests": []int{0, 6},
			"thresholds": tensor.Vector(0.0, 0), "members": tensor.Vector(1, math.NaN()), "if_true": []int{1, -1}, "if_false": []int{-2, -2},
			"missing_is_true": []int{0, 1}, "num_leaves": 2, "leaves": []int{0, 1}, "targets": []int{1, 0}, "weights": tensor.Vector(1.0, 2),
		}, floats(4, 3)),
		call(onnxops.SequenceAt, attrs{"T": tensor.Float32}, sequence, two),
		call(onnxops.SequenceInsert, attrs{"T": tensor.Float32}, sequence, two, half),
		call(onnxops.SequenceErase, nil, sequence, two),
		call(onnxops.SequenceSplit, attrs{"T": tensor.Float32, "axis": 1, "squeezes": true}, floats(2, 5), two),
		call(onnxops.SequenceConcat, attrs{"T": tensor.Float32, "axis": 1, "stacks": true}, sequence),
	}
}
