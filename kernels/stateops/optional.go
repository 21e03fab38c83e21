package stateops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// optional holds some tensors, or is nil.
type optional []*tensor.Tensor

func init() {
	kernelkit.DefineFunc(opmeta.Op("OptionalNone").Output("optional: variant"), makeOptional)
	kernelkit.DefineFunc(opmeta.Op("OptionalFromValue").Input("components: Toutput_types").Output("optional: variant").
		Attr("Toutput_types: list(type) >= 1"), makeOptional)
	kernelkit.DefineFunc(opmeta.Op("OptionalHasValue").Input("optional: variant").Output("has_value: bool"), hasValue)
	kernelkit.Define(opmeta.Op("OptionalGetValue").Input("optional: variant").Output("components: output_types").
		Attr("output_types: list(type) >= 1", "output_shapes: list(shape) >= 1"), newGetValue)
}

func makeOptional(ctx *fallback.OpKernelContext) error {
	var components optional
	for _, input := range ctx.Inputs() {
		components = append(components, input.Clone())
	}
	return kernelkit.SetScalar[any](ctx, 0, components)
}

func hasValue(ctx *fallback.OpKernelContext) error {
	components, err := fallback.HandleValue[optional](ctx.Input(0))
	return cmp.Or(err, kernelkit.SetScalar(ctx, 0, components != nil))
}

type getValue struct{ shapes []tensor.PartialShape }

func newGetValue(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(getValue)
	if err := c.GetAttr("output_shapes", &k.shapes); err != nil {
		return nil, err
	}
	if len(k.shapes) != c.NumOutputs() {
		return nil, status.Errorf(status.InvalidArgument, "there are %d output_shapes for %d output_types", len(k.shapes), c.NumOutputs())
	}
	return k, nil
}

func (k *getValue) Compute(ctx *fallback.OpKernelContext) error {
	components, err := fallback.HandleValue[optional](ctx.Input(0))
	if err != nil {
		return err
	}
	if len(components) != len(k.shapes) {
		return status.Errorf(status.InvalidArgument, "the optional holds %d tensors, not %d", len(components), len(k.shapes))
	}
	for i, component := range components {
		if dtype := ctx.ExpectedOutputDType(i); component.DType() != dtype || !k.shapes[i].Accepts(component.Shape()) {
			return status.Errorf(status.InvalidArgument, "component %d is %s %s, not %s %s",
				i, component.DType(), component.Shape(), dtype, k.shapes[i])
		}
		ctx.SetOutput(i, component)
	}
	return nil
}
