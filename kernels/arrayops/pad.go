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
	const paddingType = "Tpaddings: {int32, int64} = DT_INT32"
	kernelkit.DefineFunc(opmeta.Op("Pad").Input("input: T", "paddings: Tpaddings").Output("output: T").
		Attr("T: type", paddingType).Shape(padShape), padWithConstant)
	kernelkit.DefineFunc(opmeta.Op("PadV2").Input("input: T", "paddings: Tpaddings", "constant_values: T").Output("output: T").
		Attr("T: type", paddingType).Shape(padShape), padWithConstant)
	kernelkit.Define(opmeta.Op("MirrorPad").Input("input: T", "paddings: Tpaddings").Output("output: T").
		Attr("T: type", paddingType, "mode: {'REFLECT', 'SYMMETRIC'}").Shape(padShape), newMirrorPad)
}

func padShape(c *opmeta.ShapeContext) opmeta.Fact {
	x := c.Input(0)
	if !x.Ranked {
		return opmeta.Fact{}
	}
	dims := marginTotals(c, 1, x.Rank())
	for i := range dims {
		dims[i] = c.Sum(x.Dims[i], dims[i])
	}
	return opmeta.Shaped(dims...)
}

// marginTotals adds up each row of an input that is a matrix of so many pairs.
func marginTotals(c *opmeta.ShapeContext, input, rows int) []opmeta.Dim {
	totals := slices.Repeat([]opmeta.Dim{opmeta.Unknown}, rows)
	if pairs, ok := opmeta.IntsOf(c.Constant(input)); ok && len(pairs) == 2*rows {
		for i := range totals {
			totals[i] = c.Sum(opmeta.Known(pairs[2*i]), opmeta.Known(pairs[2*i+1]))
		}
	}
	return totals
}

// border says what goes around a padded tensor: a constant, or else a mirror image.
type border struct {
	constant *tensor.Tensor
	// skip is 1 if the mirror image leaves out the element at the edge.
	skip int
}

func padWithConstant(ctx *fallback.OpKernelContext) error {
	constant := kernelkit.Zero(ctx.Input(0).DType())
	if ctx.NumInputs() > 2 {
		constant = ctx.Input(2)
	}
	if err := kernelkit.CheckRank(constant, "constant_values", 0); err != nil {
		return err
	}
	return border{constant: constant}.Compute(ctx)
}

func newMirrorPad(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var mode string
	err := c.GetAttr("mode", &mode)
	if mode == "REFLECT" {
		return border{skip: 1}, err
	}
	return border{}, err
}

func (b border) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	if err := kernelkit.CheckShape(ctx.Input(1), "paddings", input.Rank(), 2); err != nil {
		return err
	}
	widths := kernelkit.AppendInts(make([]int, 0, 2*kernelkit.StackRank), ctx.Input(1))
	for i, width := range widths {
		if width < 0 {
			return status.Errorf(status.InvalidArgument, "axis %d has the negative padding %d", i/2, width)
		}
		if most := input.Dim(i/2) - b.skip; b.constant == nil && width > max(most, 0) {
			return status.Errorf(status.InvalidArgument, "axis %d of shape %s is too short to mirror %d elements",
				i/2, input.Shape(), width)
		}
	}
	padded, err := b.pad(ctx, input, widths)
	if err == nil {
		ctx.SetOutput(0, padded)
	}
	return err
}

// pad returns input, or a temporary, with widths[2*i] elements before axis i and widths[2*i+1] after it.
func (b border) pad(ctx *fallback.OpKernelContext, input *tensor.Tensor, widths []int) (*tensor.Tensor, error) {
	shape := kernelkit.CopyShape(input.Shape()...)
	for i, width := range widths {
		shape[i/2] = kernelkit.AddSizes(shape[i/2], width)
	}
	if shape.Equal(input.Shape()) {
		return input, nil
	}
	out, err := ctx.AllocateTemp(input.DType(), shape)
	if err != nil || out.Len() == 0 {
		return out, err
	}
	axes := strided.AppendAxes(strided.NewAxes(), shape, input.Shape())
	corner := 0
	for i, axis := range axes {
		corner += widths[2*i] * axis.DstStep
	}
	if err := strided.Copy(ctx, out, corner, input, 0, axes...); err != nil {
		return nil, err
	}
	// The finished box grows one axis at a time, innermost first, so that every element is written once.
	for i := len(axes) - 1; i >= 0; i-- {
		step, size := axes[i].DstStep, axes[i].Size
		before := widths[2*i]
		after := widths[2*i+1]
		end := corner + size*step
		err := cmp.Or(
			b.paint(ctx, out, axes, i, before, corner-before*step, corner+(before-1+b.skip)*step),
			b.paint(ctx, out, axes, i, after, end, end-(1+b.skip)*step))
		if err != nil {
			return nil, err
		}
		corner, axes[i].Size = corner-before*step, shape[i]
	}
	return out, nil
}

// paint writes one side of the box along an axis. Its first element is at to, and mirrors the one at from.
func (b border) paint(ctx *fallback.OpKernelContext, out *tensor.Tensor, box []strided.Axis, axis, width, to, from int) error {
	if width == 0 {
		return nil
	}
	box[axis].Size = width
	for i := range box {
		box[i].SrcStep = 0
		if b.constant == nil {
			box[i].SrcStep = box[i].DstStep
		}
	}
	if b.constant != nil {
		return strided.Copy(ctx, out, to, b.constant, 0, box...)
	}
	box[axis].SrcStep *= -1
	return strided.Copy(ctx, out, to, out, from, box...)
}
