package onnxops

import (
	"math"
	"strconv"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// FormatFloats writes numbers with up to 8 digits, and the others as "NaN", "INF" and "-INF".
	FormatFloats = "_KfrtFormatFloats"
	// BytesAsString gives the string that all the bytes of a tensor make.
	BytesAsString = "_KfrtBytesAsString"
)

func init() {
	kernelkit.DefineFunc(opmeta.Op(FormatFloats).Input("x: double").Output("texts: string").
		SameShapeAs(0).CostPerElement(kernelkit.StringOperations), formatFloats)
	kernelkit.DefineFunc(opmeta.Op(BytesAsString).Input("bytes: uint8").Output("text: string").Shape(kernelkit.ScalarShape),
		func(ctx *fallback.OpKernelContext) error {
			return kernelkit.SetScalar(ctx, 0, string(ctx.Input(0).Bytes()))
		})
}

func formatFloats(ctx *fallback.OpKernelContext) error {
	texts, err := kernelkit.Output[string](ctx, 0, ctx.Input(0).Shape()...)
	if err != nil {
		return err
	}
	for i, x := range tensor.Flat[float64](ctx.Input(0)) {
		switch {
		case math.IsInf(x, 1):
			texts[i] = "INF"
		case math.IsInf(x, -1):
			texts[i] = "-INF"
		default:
			texts[i] = strconv.FormatFloat(x, 'g', 8, 64)
		}
	}
	return nil
}
