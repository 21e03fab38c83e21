package mathops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("Cross").Input("a: T", "b: T").Output("product: T").Attr("T: realnumbertype").SameShapeAs(0))

	registerCross[float32]()
	registerCross[float64]()
	registerCross[int8]()
	registerCross[int16]()
	registerCross[int32]()
	registerCross[int64]()
	registerCross[uint8]()
	registerCross[uint16]()
	registerCross[uint32]()
	registerCross[uint64]()
}

func registerCross[T tensor.Real]() { register[T]("Cross", fallback.FactoryOf(cross[T])) }

func cross[T tensor.Real](ctx *fallback.OpKernelContext) error {
	if err := ctx.ValidateInputsAreSameShape(); err != nil {
		return err
	}
	if first := ctx.Input(0); first.Rank() == 0 {
		return status.Errorf(status.InvalidArgument, "the operands must not be scalars")
	} else if first.Dim(-1) != 3 {
		return status.Errorf(status.FailedPrecondition, "cross products need vectors of 3 elements, got shape %s", first.Shape())
	}
	out, err := kernelkit.Output[T](ctx, 0, ctx.Input(0).Shape()...)
	for a, b := tensor.Flat[T](ctx.Input(0)), tensor.Flat[T](ctx.Input(1)); len(out) > 0; out, a, b = out[3:], a[3:], b[3:] {
		out[0] = a[1]*b[2] - a[2]*b[1]
		out[1] = a[2]*b[0] - a[0]*b[2]
		out[2] = a[0]*b[1] - a[1]*b[0]
	}
	return err
}
