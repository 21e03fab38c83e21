package arrayops

import (
	"github.com/kfrt/kfrt/fallback"
	_ "github.com/kfrt/kfrt/graph" // for the signatures of the ops that graphs are built from
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	fallback.RegisterKernel("NoOp", fallback.FactoryOf(func(*fallback.OpKernelContext) error { return nil }))
	fallback.RegisterKernel("Const", newConstant)
	kernelkit.Define(opmeta.Op("HostConst").Output("output: dtype").Attr("value: tensor", "dtype: type"), newConstant)
	fallback.RegisterKernel("ToBool", fallback.FactoryOf(toBool))
	for _, op := range []string{"Placeholder", "PlaceholderV2"} {
		fallback.RegisterKernel(op, fallback.FactoryOf(unfedPlaceholder))
	}
	for _, op := range []string{"Identity", "IdentityN", "PlaceholderWithDefault"} {
		fallback.RegisterKernel(op, fallback.FactoryOf(passThrough))
	}
	for _, op := range []*opmeta.Builder{
		opmeta.Op("StopGradient"), opmeta.Op("Snapshot"), opmeta.Op("DebugGradientIdentity"),
		opmeta.Op("PreventGradient").Attr("message: string = ''"), opmeta.Op("GuaranteeConst").Stateful(),
	} {
		kernelkit.DefineFunc(op.Input("input: T").Output("output: T").Attr("T: type").Traits(opmeta.PassThrough), passThrough)
	}
	kernelkit.DefineFunc(opmeta.Op("DeepCopy").Input("x: T").Output("y: T").Attr("T: type").Stateful().SameShapeAs(0), passThrough)
	kernelkit.Define(opmeta.Op("EnsureShape").Input("input: T").Output("output: T").Attr("shape: shape", "T: type").
		Shape(ensuredShape), newEnsureShape)
}

func ensuredShape(c *opmeta.ShapeContext) opmeta.Fact {
	return c.Input(0).Shape().Refine(c.ShapeAttr("shape"))
}

// passThrough also serves the ops that promise a copy, since no kernel writes to a tensor that is shared.
func passThrough(ctx *fallback.OpKernelContext) error {
	for i, input := range ctx.Inputs() {
		ctx.SetOutput(i, input)
	}
	return nil
}

func newConstant(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var value *tensor.Tensor
	if err := c.GetAttr("value", &value); err != nil {
		return nil, err
	}
	if value.DType() != c.OutputDType(0) {
		return nil, status.Errorf(status.InvalidArgument, "the value is %s, but attribute \"dtype\" is %s", value.DType(), c.OutputDType(0))
	}
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		ctx.SetOutput(0, value)
		return nil
	}), nil
}

func unfedPlaceholder(ctx *fallback.OpKernelContext) error {
	return status.Errorf(status.InvalidArgument, "the placeholder must be fed a %s tensor", ctx.ExpectedOutputDType(0))
}

func toBool(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	isTrue := input.Len() > 0
	if input.Rank() == 0 {
		switch dtype := input.DType(); {
		case dtype == tensor.String:
			isTrue = tensor.Flat[string](input)[0] != ""
		case dtype.IsPlain():
			var index [1]int
			isTrue = len(kernelkit.AppendNonZero(index[:0], input)) > 0
		default:
			return status.Errorf(status.InvalidArgument, "a %s scalar is neither true nor false", dtype)
		}
	}
	return kernelkit.SetScalar(ctx, 0, isTrue)
}

type ensureShape struct{ shape tensor.PartialShape }

func newEnsureShape(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(ensureShape)
	return k, c.GetAttr("shape", &k.shape)
}

func (k *ensureShape) Compute(ctx *fallback.OpKernelContext) error {
	if shape := ctx.Input(0).Shape(); !k.shape.Accepts(shape) {
		return status.Errorf(status.InvalidArgument, "shape %s is not compatible with the expected shape %s", shape, k.shape)
	}
	return passThrough(ctx)
}
