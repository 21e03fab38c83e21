package compositeops

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	define(opmeta.Op("Conv").Input("input: T", "filter: T").Output("output: T").
		Attr("T: {half, bfloat16, float, double, int32}", "strides: list(int)", "padding: {'SAME', 'VALID', 'EXPLICIT'}",
			"explicit_paddings: list(int) = []", "data_format: {'CHANNELS_FIRST', 'CHANNELS_LAST'} = 'CHANNELS_LAST'",
			"dilations: list(int) = []", "batch_dims: int = 1", "groups: int = 1"), convolve)
}

// convolve is Conv2D or Conv3D, under any number of batch dimensions. The filter's shape tells the groups.
func convolve(b graph.Builder, attrs opmeta.Attrs, inputs []graph.Output) ([]graph.Output, error) {
	rank := len(attrs["strides"].GetList().GetI())
	batchDims := attrs["batch_dims"].GetI()
	if rank != 4 && rank != 5 || batchDims < 0 || batchDims > tensor.MaxRank {
		return nil, status.Errorf(status.InvalidArgument, "Conv needs 4 or 5 strides and a valid batch_dims, got %d and %d", rank, batchDims)
	}
	op, spatial := "Conv2D", "HW"
	if rank == 5 {
		op, spatial = "Conv3D", "DHW"
	}
	convolution := passing(b, attrs, "strides", "padding").With("data_format", "N"+spatial+"C")
	if string(attrs["data_format"].GetS()) == "CHANNELS_FIRST" {
		convolution = convolution.With("data_format", "NC"+spatial)
	}
	for _, name := range []string{"dilations", "explicit_paddings"} {
		if len(attrs[name].GetList().GetI()) > 0 {
			convolution = passing(convolution, attrs, name)
		}
	}
	if batchDims == 1 {
		return []graph.Output{convolution.Op(op, inputs...)}, nil
	}
	split := func(x graph.Output, at int32) []graph.Output {
		return b.With("num_split", 2).Node("SplitV", b.Op("Shape", x), integers(b, at, -1), integer(b, 0)).Outputs()
	}
	reshape := func(x, batch, rest graph.Output) graph.Output {
		return b.Op("Reshape", x, b.Op("ConcatV2", batch, rest, integer(b, 0)))
	}
	sizes := split(inputs[0], int32(batchDims))
	images := b.With("keep_dims", true).Op("Prod", sizes[0], integer(b, 0))
	y := convolution.Op(op, reshape(inputs[0], images, sizes[1]), inputs[1])
	return []graph.Output{reshape(y, sizes[0], split(y, 1)[1])}, nil
}
