package arrayops

import (
	"math/cmplx"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	for name, compute := range map[string]fallback.ComputeFunc{"Transpose": transpose, "ConjugateTranspose": conjugateTranspose} {
		kernelkit.DefineFunc(opmeta.Op(name).Input("x: T", "perm: Tperm").Output("y: T").
			Attr("T: type", "Tperm: {int32, int64} = DT_INT32").Shape(transposeShape), compute)
	}
}

func transposeShape(c *opmeta.ShapeContext) opmeta.Fact {
	order, ok := c.Input(1).Ints()
	if !ok {
		return opmeta.OfRank(c.Input(0).Rank())
	}
	dims := make([]opmeta.Dim, len(order))
	for i, axis := range order {
		dims[i] = c.Input(0).Dim(axis)
	}
	return opmeta.Shaped(dims...)
}

func transpose(ctx *fallback.OpKernelContext) error { return permute(ctx, ctx.Input(0)) }

func permute(ctx *fallback.OpKernelContext, input *tensor.Tensor) error {
	if err := kernelkit.CheckShape(ctx.Input(1), "perm", input.Rank()); err != nil {
		return err
	}
	const taken = -1
	source := strided.AppendAxes(strided.NewAxes(), input.Shape(), input.Shape())
	axes := strided.NewAxes()
	for _, listed := range kernelkit.SmallInts(ctx.Input(1)) {
		axis, err := kernelkit.Axis(listed, input.Rank())
		if err != nil {
			return err
		}
		if source[axis].Size == taken {
			return status.Errorf(status.InvalidArgument, "perm names axis %d twice", axis)
		}
		axes = append(axes, source[axis])
		source[axis].Size = taken
	}
	return strided.Output(ctx, 0, strided.AppendSizes(kernelkit.CopyShape(), axes), input, 0, axes...)
}

func conjugateTranspose(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	if !input.DType().IsComplex() {
		return permute(ctx, input)
	}
	conjugate, err := ctx.AllocateTemp(input.DType(), input.Shape())
	if err != nil {
		return err
	}
	if input.DType() == tensor.Complex64 {
		out := tensor.Flat[complex64](conjugate)
		for i, z := range tensor.Flat[complex64](input) {
			out[i] = complex(real(z), -imag(z))
		}
	} else {
		out := tensor.Flat[complex128](conjugate)
		for i, z := range tensor.Flat[complex128](input) {
			out[i] = cmplx.Conj(z)
		}
	}
	return permute(ctx, conjugate)
}
