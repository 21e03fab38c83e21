package compositeops

import (
	"cmp"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
)

func init() {
	define(opmeta.Op("ApproxTopK").Input("input: T").Output("values: T", "indices: int32").
		Attr("k: int >= 0", "reduction_dimension: int = -1", "recall_target: float = 0.95", "is_max_k: bool = true",
			"reduction_input_size_override: int = -1", "aggregate_to_topk: bool = true", "T: {half, bfloat16, float}"), exactTopK)
}

// exactTopK meets any target of recall, as TensorFlow's answer on a CPU does.
func exactTopK(b graph.Builder, attrs opmeta.Attrs, inputs []graph.Output) ([]graph.Output, error) {
	var k, axis int32
	if err := cmp.Or(attrs.Get("k", &k), attrs.Get("reduction_dimension", &axis)); err != nil {
		return nil, err
	}
	ordered := func(x graph.Output) graph.Output {
		if attrs["is_max_k"].GetB() {
			return x
		}
		return b.Op("Neg", x)
	}
	swapped := func(x graph.Output) graph.Output {
		if axis == -1 {
			return x
		}
		return swapWithLast(b, x, int(axis))
	}
	best := b.Node("TopKV2", ordered(swapped(inputs[0])), integer(b, int(k)))
	return []graph.Output{swapped(ordered(best.Output(0))), swapped(best.Output(1))}, nil
}

// swapWithLast exchanges an axis of x, whose rank is not known yet, with its last.
func swapWithLast(b graph.Builder, x graph.Output, axis int) graph.Output {
	rank := b.Op("Rank", x)
	last := b.Op("Sub", rank, integer(b, 1))
	chosen := integer(b, axis)
	if axis < 0 {
		chosen = b.Op("AddV2", chosen, rank)
	}
	axes := b.Op("Range", integer(b, 0), rank, integer(b, 1))
	order := b.Op("SelectV2", b.Op("Equal", axes, chosen), last, axes)
	return b.Op("Transpose", x, b.Op("SelectV2", b.Op("Equal", axes, last), chosen, order))
}
