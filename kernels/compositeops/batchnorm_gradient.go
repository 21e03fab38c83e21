package compositeops

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	gradientOp := func(version, scale, moments string) *opmeta.Builder {
		return opmeta.Op("FusedBatchNormGrad"+version).
			Input("y_backprop: T", "x: T", "scale: "+scale, "reserve_space_1: "+moments, "reserve_space_2: "+moments).
			Output("x_backprop: T", "scale_backprop: "+moments, "offset_backprop: "+moments).
			Attr("epsilon: float = 0.0001", "is_training: bool = true")
	}
	const types, formats = "T: {half, bfloat16, float}", "data_format: {'NHWC', 'NCHW'} = 'NHWC'"
	define(gradientOp("", "T", "T").Output("reserve_space_3: T", "reserve_space_4: T").Attr("T: {float}", formats), batchNormGradient)
	define(gradientOp("V2", "float", "U").Output("reserve_space_3: U", "reserve_space_4: U").Attr(types, "U: {float}", formats), batchNormGradient)
	define(gradientOp("V3", "float", "U").Input("reserve_space_3: U").Output("reserve_space_4: U", "reserve_space_5: U").
		Attr(types, "U: {float}", "data_format: {'NHWC', 'NCHW', 'NDHWC', 'NCDHW'} = 'NHWC'"), batchNormGradient)
}

func batchNormGradient(b graph.Builder, attrs opmeta.Attrs, inputs []graph.Output) ([]graph.Output, error) {
	widen := b.With("DstT", tensor.Float32)
	dy, x := widen.Op("Cast", inputs[0]), widen.Op("Cast", inputs[1])
	var reduced, channelShape []int32
	for axis, letter := range attrs["data_format"].GetS() {
		if letter == 'C' {
			channelShape = append(channelShape, -1)
			continue
		}
		channelShape = append(channelShape, 1)
		reduced = append(reduced, int32(axis))
	}
	perChannel := func(vector graph.Output) graph.Output { return b.Op("Reshape", vector, integers(b, channelShape...)) }
	across := func(op string, x graph.Output) graph.Output { return b.Op(op, x, integers(b, reduced...)) }

	inverseDeviation := perChannel(b.Op("Rsqrt", b.Op("AddV2", inputs[4], number(b, attrs["epsilon"].GetF(), x))))
	normalized := b.Op("Mul", b.Op("Sub", x, perChannel(inputs[3])), inverseDeviation)
	weighted := b.Op("Mul", dy, normalized)
	dx := dy
	if attrs["is_training"].GetB() { // The moments depend on x too.
		dx = b.Op("Sub", dx, perChannel(across("Mean", dy)))
		dx = b.Op("Sub", dx, b.Op("Mul", normalized, perChannel(across("Mean", weighted))))
	}
	dx = b.Op("Mul", dx, b.Op("Mul", perChannel(inputs[2]), inverseDeviation))
	unused := b.Const(tensor.Vector[float32]())
	return []graph.Output{b.With("DstT", inputs[0].DType()).Op("Cast", dx), across("Sum", weighted), across("Sum", dy), unused, unused}, nil
}
