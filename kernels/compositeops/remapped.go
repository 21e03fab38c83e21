package compositeops

import (
	"math"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

// TensorFlow's optimiser writes these, and converters such as TensorFlow.js's save its work.
func init() {
	epilogue := []string{"num_args: int >= 0", "fused_ops: list(string) = []", "epsilon: float = 0.0001", "leakyrelu_alpha: float = 0.2"}
	const floats, formats = "T: {half, bfloat16, float, double}", "data_format: {'NHWC', 'NCHW'} = 'NHWC'"
	geometry := []string{"strides", "padding", "explicit_paddings", "dilations", "data_format"}
	for name, product := range map[string]string{"_FusedConv2D": "Conv2D", "_FusedDepthwiseConv2dNative": "DepthwiseConv2dNative"} {
		define(opmeta.Op(name).Input("input: T", "filter: T", "args: num_args * T").Output("output: T").
			Attr(floats, formats).Attr(window.PlanarAttrs...).Attr(epilogue...), withEpilogue(product, geometry...))
	}
	define(opmeta.Op("_FusedMatMul").Input("a: T", "b: T", "args: num_args * T").Output("product: T").
		Attr("T: {half, bfloat16, float}", "transpose_a: bool = false", "transpose_b: bool = false").Attr(epilogue...),
		withEpilogue("MatMul", "transpose_a", "transpose_b"))
}

// epilogueStep is one of the names in fused_ops.
type epilogueStep struct {
	arguments int
	apply     func(b graph.Builder, attrs opmeta.Attrs, x graph.Output, arguments []graph.Output) graph.Output
}

func plainStep(op string, arguments int, passed ...string) epilogueStep {
	return epilogueStep{arguments, func(b graph.Builder, attrs opmeta.Attrs, x graph.Output, arguments []graph.Output) graph.Output {
		return passing(b, attrs, passed...).Op(op, append([]graph.Output{x}, arguments...)...)
	}}
}

var epilogueSteps = map[string]epilogueStep{
	"BiasAdd": plainStep("BiasAdd", 1, "data_format"), "Add": plainStep("AddV2", 1),
	"Relu": plainStep("Relu", 0), "Relu6": plainStep("Relu6", 0), "Elu": plainStep("Elu", 0),
	"Tanh": plainStep("Tanh", 0), "Sigmoid": plainStep("Sigmoid", 0),
	"LeakyRelu": {0, func(b graph.Builder, attrs opmeta.Attrs, x graph.Output, _ []graph.Output) graph.Output {
		return b.With("alpha", attrs["leakyrelu_alpha"]).Op("LeakyRelu", x)
	}},
	"Prelu": {1, func(b graph.Builder, _ opmeta.Attrs, x graph.Output, slope []graph.Output) graph.Output {
		return b.Op("SelectV2", b.Op("Less", x, number(b, 0, x)), b.Op("Mul", x, slope[0]), x)
	}},
	"FusedBatchNorm": {4, func(b graph.Builder, attrs opmeta.Attrs, x graph.Output, moments []graph.Output) graph.Output {
		return plainStep("FusedBatchNormV3", 4, "epsilon", "data_format").apply(b.With("is_training", false), attrs, x, moments)
	}},
	"GeluExact": {0, func(b graph.Builder, _ opmeta.Attrs, x graph.Output, _ []graph.Output) graph.Output {
		return gated(b, x, b.Op("Erf", b.Op("Mul", x, number(b, 1/math.Sqrt2, x))))
	}},
	"GeluApproximate": {0, func(b graph.Builder, _ opmeta.Attrs, x graph.Output, _ []graph.Output) graph.Output {
		cubic := b.Op("AddV2", x, b.Op("Mul", number(b, 0.044715, x), b.Op("Mul", x, b.Op("Square", x))))
		return gated(b, x, b.Op("Tanh", b.Op("Mul", number(b, math.Sqrt2/math.SqrtPi, x), cubic)))
	}},
}

// gated returns x/2 * (1 + gate).
func gated(b graph.Builder, x, gate graph.Output) graph.Output {
	return b.Op("Mul", b.Op("Mul", x, number(b, 0.5, x)), b.Op("AddV2", gate, number(b, 1, x)))
}

func withEpilogue(product string, productAttrs ...string) graph.Body {
	return func(b graph.Builder, attrs opmeta.Attrs, inputs []graph.Output) ([]graph.Output, error) {
		x := passing(b, attrs, productAttrs...).Op(product, inputs[:2]...)
		arguments := inputs[2:]
		for _, name := range attrs["fused_ops"].GetList().GetS() {
			step, isKnown := epilogueSteps[string(name)]
			if !isKnown {
				return nil, status.Errorf(status.Unimplemented, "fused_ops holds %q, which is not supported", name)
			}
			if len(arguments) < step.arguments {
				return nil, status.Errorf(status.InvalidArgument, "there are too few args for %q", name)
			}
			x = step.apply(b, attrs, x, arguments[:step.arguments])
			arguments = arguments[step.arguments:]
		}
		if len(arguments) > 0 {
			return nil, status.Errorf(status.InvalidArgument, "fused_ops leaves %d of the args unused", len(arguments))
		}
		return []graph.Output{x}, nil
	}
}
