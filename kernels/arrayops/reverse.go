package arrayops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const reversible = "T: {uint8, int8, uint16, int16, uint32, int32, uint64, int64, bool, bfloat16, half, float, double, complex64, complex128, string}"
	kernelkit.DefineFunc(opmeta.Op("Reverse").Input("tensor: T", "dims: bool").Output("output: T").Attr(reversible).
		SameShapeAs(0), reverseMasked)
	kernelkit.DefineFunc(opmeta.Op("ReverseV2").Input("tensor: T", "axis: Tidx").Output("output: T").
		Attr("Tidx: {int32, int64} = DT_INT32", reversible).SameShapeAs(0), reverseListed)
	kernelkit.Define(opmeta.Op("ReverseSequence").Input("input: T", "seq_lengths: Tlen").Output("output: T").
		Attr("seq_dim: int", "batch_dim: int = 0", "T: type", "Tlen: {int32, int64} = DT_INT64").SameShapeAs(0), newReverseSequence)
	kernelkit.DefineFunc(opmeta.Op("Roll").Input("input: T", "shift: Tshift", "axis: Taxis").Output("output: T").
		Attr("T: type", "Tshift: {int32, int64}", "Taxis: {int32, int64}").SameShapeAs(0), roll)
}

func reverseMasked(ctx *fallback.OpKernelContext) error {
	if err := kernelkit.CheckShape(ctx.Input(1), "dims", ctx.Input(0).Rank()); err != nil {
		return err
	}
	return reverse(ctx, kernelkit.AppendNonZero(kernelkit.CopyShape(), ctx.Input(1)))
}

func reverseListed(ctx *fallback.OpKernelContext) error {
	if err := kernelkit.CheckRank(ctx.Input(1), "axis", 1); err != nil {
		return err
	}
	return reverse(ctx, kernelkit.SmallInts(ctx.Input(1)))
}

func reverse(ctx *fallback.OpKernelContext, reversed []int) error {
	input := ctx.Input(0)
	if input.Rank() == 0 {
		ctx.SetOutput(0, input)
		return nil
	}
	axes := strided.AppendAxes(strided.NewAxes(), input.Shape(), input.Shape())
	offset := 0
	for i, listed := range reversed {
		axis, err := kernelkit.Axis(listed, input.Rank())
		if err != nil {
			return err
		}
		reversed[i] = axis
		if slices.Contains(reversed[:i], axis) {
			return status.Errorf(status.InvalidArgument, "axis %d is named twice", axis)
		}
		offset += (axes[axis].Size - 1) * axes[axis].SrcStep
		axes[axis].SrcStep *= -1
	}
	return strided.Output(ctx, 0, input.Shape(), input, offset, axes...)
}

type reverseSequence struct{ batchAxis, timeAxis int }

func newReverseSequence(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(reverseSequence)
	if err := cmp.Or(c.GetAttr("batch_dim", &k.batchAxis), c.GetAttr("seq_dim", &k.timeAxis)); err != nil {
		return nil, err
	}
	if k.batchAxis == k.timeAxis || min(k.batchAxis, k.timeAxis) < 0 {
		return nil, status.Errorf(status.InvalidArgument, "batch_dim %d and seq_dim %d must differ and not be negative",
			k.batchAxis, k.timeAxis)
	}
	return k, nil
}

func (k *reverseSequence) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	if _, err := kernelkit.Axis(max(k.batchAxis, k.timeAxis), input.Rank()); err != nil {
		return err
	}
	steps := input.Dim(k.timeAxis)
	lengths, err := kernelkit.ScratchInts(ctx, ctx.Input(1))
	err = cmp.Or(err, kernelkit.CheckShape(ctx.Input(1), "seq_lengths", input.Dim(k.batchAxis)),
		kernelkit.CheckIndices(lengths, "seq_lengths", steps+1))
	if err != nil {
		return err
	}
	out, err := ctx.AllocateOutput(0, input.Shape())
	if err != nil {
		return err
	}
	axes := strided.AppendAxes(strided.NewAxes(), input.Shape(), input.Shape())
	batch, time := &axes[k.batchAxis], &axes[k.timeAxis]
	batch.Size = 1
	for i, length := range lengths {
		start := i * batch.DstStep
		end := start + length*time.DstStep
		time.Size, time.SrcStep = length, -time.DstStep
		err := strided.Copy(ctx, out, start, input, end-time.DstStep, axes...)
		time.Size, time.SrcStep = steps-length, time.DstStep
		if err = cmp.Or(err, strided.Copy(ctx, out, end, input, end, axes...)); err != nil {
			return err
		}
	}
	return nil
}

func roll(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	shift := ctx.Input(1)
	listed := ctx.Input(2)
	err := cmp.Or(kernelkit.CheckMinRank(input, "input", 1), checkSizes(shift, "shift"),
		kernelkit.CheckShape(listed, "axis", shift.Shape()...))
	if err != nil {
		return err
	}
	amounts := kernelkit.SmallInts(shift)
	shifts := kernelkit.CopyShape(input.Shape()...)
	clear(shifts)
	for i, axis := range kernelkit.SmallInts(listed) {
		if axis, err = kernelkit.Axis(axis, input.Rank()); err != nil {
			return err
		}
		size := max(input.Dim(axis), 1)
		shifts[axis] = (shifts[axis] + amounts[i]%size + size) % size
	}
	out, err := ctx.AllocateOutput(0, input.Shape())
	if err != nil || out.Len() == 0 {
		return err
	}
	return rollFrom(ctx, out, 0, 0, strided.AppendAxes(strided.NewAxes(), input.Shape(), input.Shape()), shifts)
}

// rollFrom rolls the last len(shifts) axes. Each shifted axis cuts the box in two parts that change places.
func rollFrom(ctx *fallback.OpKernelContext, out *tensor.Tensor, to, from int, box []strided.Axis, shifts []int) error {
	for len(shifts) > 0 && shifts[0] == 0 {
		shifts = shifts[1:]
	}
	if len(shifts) == 0 {
		return strided.Copy(ctx, out, to, ctx.Input(0), from, box...)
	}
	axis, shift := &box[len(box)-len(shifts)], shifts[0]
	size := axis.Size
	axis.Size = size - shift
	err := rollFrom(ctx, out, to+shift*axis.DstStep, from, box, shifts[1:])
	axis.Size = shift
	if err == nil {
		err = rollFrom(ctx, out, to, from+(size-shift)*axis.SrcStep, box, shifts[1:])
	}
	axis.Size = size
	return err
}
