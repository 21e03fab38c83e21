package quantops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// centeredProduct takes the zero points out of both operands, and runs an op on the int32 differences. It
// takes any operands, and explains those that are wrong.
type centeredProduct struct {
	inner *fallback.Kernel
	// hasRowZeros allows the data more than one zero point.
	hasRowZeros bool
}

func newCenteredProduct(c *fallback.OpKernelConstruction, op string, attrs opmeta.Attrs, hasRowZeros bool) (*centeredProduct, error) {
	attrs.Set("T", tensor.Int32)
	inner, err := c.NewKernel(fallback.Node{Name: c.Name(), Op: op, Attrs: attrs})
	return &centeredProduct{inner, hasRowZeros}, err
}

func (k *centeredProduct) Compute(ctx *fallback.OpKernelContext) error {
	dataZero := ctx.Input(fused.DataZeroInput)
	if !k.hasRowZeros && dataZero.Len() > 1 {
		return status.Errorf(status.InvalidArgument, "the input must have one zero point, got shape %s", dataZero.Shape())
	}
	zeroShape := kernelkit.CopyShape(dataZero.Shape()...)
	if len(zeroShape) == 1 {
		zeroShape = append(zeroShape, 1)
	}
	a, err := centered(ctx, ctx.Input(fused.DataInput), dataZero, zeroShape)
	if err != nil {
		return err
	}
	weightsZero := ctx.Input(fused.WeightsZeroInput)
	b, err := centered(ctx, ctx.Input(fused.WeightsInput), weightsZero, weightsZero.Shape())
	if err != nil {
		return err
	}
	sums, err := ctx.Call(k.inner, a, b)
	if err == nil {
		ctx.SetOutput(0, sums[0])
	}
	return err
}

// centered returns x less its zero points, which are seen in a shape.
func centered(ctx *fallback.OpKernelContext, x, zero *tensor.Tensor, zeroShape tensor.Shape) (*tensor.Tensor, error) {
	if zero.Len() <= 1 {
		zeroShape = nil
	}
	plan, err := broadcast.NewPlan(ctx, x.Shape(), zeroShape)
	if err != nil || !plan.Shape().Equal(x.Shape()) {
		return nil, status.Errorf(status.InvalidArgument, "zero points of shape %s do not suit an operand of shape %s", zero.Shape(), x.Shape())
	}
	out, err := ctx.AllocateTemp(tensor.Int32, x.Shape())
	if err != nil {
		return nil, err
	}
	if x.DType() == tensor.Int8 {
		center(tensor.Flat[int32](out), tensor.Flat[int8](x), tensor.Flat[int8](zero), plan)
	} else {
		center(tensor.Flat[int32](out), tensor.Flat[uint8](x), tensor.Flat[uint8](zero), plan)
	}
	return out, nil
}

func center[T int8 | uint8](dst []int32, src, zeros []T, plan *broadcast.Plan) {
	var zero T
	if len(zeros) == 1 {
		zero = zeros[0]
	}
	for i, x := range src {
		if len(zeros) > 1 {
			zero = zeros[plan.Offset(1, i)]
		}
		dst[i] = int32(x) - int32(zero)
	}
}
