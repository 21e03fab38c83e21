package stateops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/scatter"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("AssignVariableOp").Input("resource: resource", "value: dtype").
		Attr("dtype: type", "validate_shape: bool = false").Stateful(), newAssign)
	kernelkit.Define(opmeta.Op("Assign").Input("ref: Ref(T)", "value: T").Output("output_ref: Ref(T)").
		Attr("T: type", "validate_shape: bool = true", "use_locking: bool = true"), newAssign)
	for _, op := range []scatter.Op{scatter.Add, scatter.Sub} {
		factory := func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			return accumulate{scatter.New(c, op)}, nil
		}
		kernelkit.Define(opmeta.Op("Assign"+op.String()+"VariableOp").Input("resource: resource", "value: dtype").
			Attr("dtype: type").Stateful(), factory, fallback.TypeConstraint("dtype", kernelkit.Numbers...))
		kernelkit.Define(opmeta.Op("Assign"+op.String()).Input("ref: Ref(T)", "value: T").Output("output_ref: Ref(T)").
			Attr("T: numbertype", "use_locking: bool = false"), factory, fallback.TypeConstraint("T", kernelkit.Numbers...))
	}
	for _, op := range []*opmeta.Builder{
		opmeta.Op("CountUpTo").Input("ref: Ref(T)"), opmeta.Op("ResourceCountUpTo").Input("resource: resource").Stateful(),
	} {
		kernelkit.Define(op.Output("output: T").Attr("limit: int", "T: {int32, int64}"), newCountUpTo)
	}
}

type assign struct {
	validatesShape bool
	declared       *declaredShapes
}

func newAssign(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	declared, err := lookupDeclaredShapes(c)
	k := &assign{declared: declared}
	return k, cmp.Or(err, c.GetAttr("validate_shape", &k.validatesShape))
}

func (k *assign) Compute(ctx *fallback.OpKernelContext) error {
	value := ctx.Input(1)
	variable, err := fallback.HandleValue[*fallback.Variable](ctx.Input(0))
	if err != nil {
		return err
	}
	if ctx.NumOutputs() > 0 {
		ctx.SetOutput(0, ctx.Input(0))
	}
	isOverwritten := false
	if variable.IsInitialized() {
		err = variable.Update(func(current *tensor.Tensor) error {
			err := cmp.Or(kernelkit.CheckVariableDType(variable, current, value.DType()),
				k.checkShape(variable, tensor.Partial(current.Shape()...), value))
			isOverwritten = err == nil && value.DType().IsPlain() && current.Shape().Equal(value.Shape())
			if isOverwritten {
				return strided.Copy(ctx, current, 0, value, 0, strided.Run(value.Len()))
			}
			return err
		})
	} else {
		err = k.checkShape(variable, k.declared.of(variable), value)
	}
	if err != nil || isOverwritten {
		return err
	}
	kept, err := keep(ctx, value)
	if err == nil {
		variable.Assign(kept)
	}
	return err
}

func (k *assign) checkShape(variable *fallback.Variable, want tensor.PartialShape, value *tensor.Tensor) error {
	if k.validatesShape && !want.Accepts(value.Shape()) {
		return status.Errorf(status.InvalidArgument, "cannot assign shape %s to variable %q of shape %s",
			value.Shape(), variable.Name(), want.String())
	}
	return nil
}

type accumulate struct{ combiner scatter.Combiner }

func (k accumulate) Compute(ctx *fallback.OpKernelContext) error {
	update := ctx.Input(1)
	return kernelkit.UpdateVariable(ctx, update.DType(), func(value *tensor.Tensor) error {
		if err := kernelkit.CheckShape(update, "value", value.Shape()...); err != nil {
			return err
		}
		return k.combiner.Whole(ctx, value, update)
	})
}

type countUpTo struct {
	limit int
	adder scatter.Combiner
}

func newCountUpTo(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &countUpTo{adder: scatter.New(c, scatter.Add)}
	return k, c.GetAttr("limit", &k.limit)
}

func (k *countUpTo) Compute(ctx *fallback.OpKernelContext) error {
	dtype, count := ctx.ExpectedOutputDType(0), 0
	err := kernelkit.UpdateVariable(ctx, dtype, func(value *tensor.Tensor) (err error) {
		if count, err = kernelkit.Int(value, "the variable"); err != nil {
			return err
		}
		if count >= k.limit {
			return status.Errorf(status.OutOfRange, "the count has reached its limit of %d", k.limit)
		}
		return k.adder.Whole(ctx, value, kernelkit.One(dtype))
	})
	if err != nil {
		return err
	}
	return kernelkit.SetInts(ctx, 0, []int{count})
}
