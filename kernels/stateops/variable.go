package stateops

import (
	"cmp"
	"sync"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// anonymousName is the shared name with which TensorFlow asks for a new resource on every execution.
const anonymousName = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

func init() {
	const container, sharedName = "container: string = ''", "shared_name: string = ''"
	kernelkit.Define(opmeta.Op("VarHandleOp").Output("resource: resource").Stateful().
		Attr(container, sharedName, "debug_name: string = ''", "dtype: type", "shape: shape",
			"allowed_devices: list(string) = []"), newVariable)
	// The older op writes an unknown shape as that of a scalar, so its shape says nothing.
	for name, factory := range map[string]fallback.Factory{"Variable": newVariable, "VariableV2": newShapedVariable} {
		kernelkit.Define(opmeta.Op(name).Output("ref: Ref(dtype)").Attr("shape: shape", "dtype: type", container, sharedName).
			Stateful(), factory)
	}
	kernelkit.Define(opmeta.Op("TemporaryVariable").Output("ref: Ref(dtype)").
		Attr("shape: shape", "dtype: type", "var_name: string = ''").Stateful(), newTemporaryVariable)
	kernelkit.DefineFunc(opmeta.Op("DestroyTemporaryVariable").Input("ref: Ref(T)").Output("value: T").
		Attr("T: type", "var_name: string"), readVariable)

	kernelkit.DefineFunc(opmeta.Op("ReadVariableOp").Traits(opmeta.ReadsStateOnly).Input("resource: resource").Output("value: dtype").Attr("dtype: type").Stateful(),
		readVariable)
	kernelkit.DefineFunc(opmeta.Op("VarIsInitializedOp").Traits(opmeta.ReadsStateOnly).Input("resource: resource").Output("is_initialized: bool").Stateful(),
		isInitialized)
	kernelkit.DefineFunc(opmeta.Op("IsVariableInitialized").Input("ref: Ref(dtype)").Output("is_initialized: bool").Attr("dtype: type"),
		isInitialized)
	kernelkit.DefineFunc(opmeta.Op("VariableShape").Traits(opmeta.ReadsStateOnly).Input("input: resource").Output("output: out_type").
		Attr("out_type: {int32, int64} = DT_INT32").Stateful(), variableShape)
	kernelkit.DefineFunc(opmeta.Op("DestroyResourceOp").Input("resource: resource").Attr("ignore_lookup_error: bool = true").Stateful(),
		destroyResource)
	kernelkit.DefineFunc(opmeta.Op("DisableCopyOnRead").Input("resource: resource").Stateful(), disableCopyOnRead)

	kernelkit.DefineFunc(opmeta.Op("RefIdentity").Input("input: Ref(T)").Output("output: Ref(T)").Attr("T: type"), passFirstInput)
	kernelkit.DefineFunc(opmeta.Op("RefSelect").Input("index: int32", "inputs: Ref(N * T)").Output("output: Ref(T)").
		Attr("T: type", "N: int >= 1"), selectReference)
}

func newShapedVariable(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	if name := c.ResourceName(); name.Name != anonymousName {
		variable, err := c.Resources().Variable(name)
		if err == nil {
			err = declareShape(c, variable)
		}
		if err != nil {
			return nil, err
		}
	}
	return newVariable(c)
}

func newVariable(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	name, nodeName := c.ResourceName(), c.Name()
	if name.Name == anonymousName {
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
			return kernelkit.SetScalar[any](ctx, 0, fallback.NewVariable(nodeName))
		}), nil
	}
	variable, err := c.Resources().Variable(name)
	handle := tensor.NewHandle(tensor.Resource, variable)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		ctx.SetOutput(0, handle)
		return nil
	}), err
}

// declaredShapes maps a model's reference variables to the shapes that their first assignment must have.
type declaredShapes struct{ sync.Map }

func lookupDeclaredShapes(c *fallback.OpKernelConstruction) (*declaredShapes, error) {
	name := fallback.ResourceName{Container: "_kfrt", Name: "declared shapes"}
	return fallback.LookupOrCreate(c.Resources(), name, func() *declaredShapes { return new(declaredShapes) })
}

func declareShape(c *fallback.OpKernelConstruction, variable *fallback.Variable) error {
	var shape tensor.PartialShape
	shapes, err := lookupDeclaredShapes(c)
	if err = cmp.Or(err, c.GetAttr("shape", &shape)); err == nil {
		shapes.Store(variable, shape)
	}
	return err
}

func (d *declaredShapes) of(variable *fallback.Variable) tensor.PartialShape {
	declared, _ := d.Load(variable)
	shape, _ := declared.(tensor.PartialShape)
	return shape
}

func newTemporaryVariable(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var shape tensor.PartialShape
	if err := c.GetAttr("shape", &shape); err != nil {
		return nil, err
	}
	if !shape.IsFullyKnown() {
		return nil, status.Errorf(status.InvalidArgument, "the shape %s is not fully known", shape)
	}
	name, dtype := c.Name(), c.OutputDType(0)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		value, err := newLasting(ctx, dtype, shape.Dims)
		if err != nil {
			return err
		}
		strided.Clear(value, 0, value.Len())
		variable := fallback.NewVariable(name)
		variable.Assign(value)
		return kernelkit.SetScalar[any](ctx, 0, variable)
	}), nil
}

func readVariable(ctx *fallback.OpKernelContext) error {
	value, err := kernelkit.ReadVariable(ctx, ctx.Input(0), ctx.ExpectedOutputDType(0))
	if err == nil {
		ctx.SetOutput(0, value)
	}
	return err
}

func isInitialized(ctx *fallback.OpKernelContext) error {
	variable, err := fallback.HandleValue[*fallback.Variable](ctx.Input(0))
	return kernelkit.SetScalar(ctx, 0, err == nil && variable.IsInitialized())
}

func variableShape(ctx *fallback.OpKernelContext) error {
	value, err := kernelkit.ReadVariable(ctx, ctx.Input(0), tensor.Invalid)
	if err != nil {
		return err
	}
	return kernelkit.SetInts(ctx, 0, value.Shape(), value.Rank())
}

// destroyResource empties a variable. Any other resource is left to the garbage collector.
func destroyResource(ctx *fallback.OpKernelContext) error {
	resource, err := fallback.HandleValue[any](ctx.Input(0))
	if variable, ok := resource.(*fallback.Variable); ok {
		variable.Assign(nil)
	}
	return err
}

// disableCopyOnRead has only its input to check, because reading a variable never copies it.
func disableCopyOnRead(ctx *fallback.OpKernelContext) error {
	_, err := fallback.HandleValue[*fallback.Variable](ctx.Input(0))
	return err
}

func passFirstInput(ctx *fallback.OpKernelContext) error {
	ctx.SetOutput(0, ctx.Input(0))
	return nil
}

func selectReference(ctx *fallback.OpKernelContext) error {
	choices := ctx.Inputs()[1:]
	index, err := kernelkit.Int(ctx.Input(0), "index")
	if err = cmp.Or(err, checkIndex(index, len(choices))); err == nil {
		ctx.SetOutput(0, choices[index])
	}
	return err
}
