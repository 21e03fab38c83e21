package kernelkit

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// UpdateVariable lets change write to the variable in input 0, whose value must have the given dtype. An op
// on references also gives the variable as its output.
func UpdateVariable(ctx *fallback.OpKernelContext, dtype tensor.DType, change func(value *tensor.Tensor) error) error {
	variable, err := fallback.HandleValue[*fallback.Variable](ctx.Input(0))
	if err != nil {
		return err
	}
	if ctx.NumOutputs() > 0 {
		ctx.SetOutput(0, ctx.Input(0))
	}
	return variable.Update(func(value *tensor.Tensor) error {
		if err := CheckVariableDType(variable, value, dtype); err != nil {
			return err
		}
		return change(value)
	})
}

// ReadVariable returns, as a temporary, the value of the variable that handle refers to. The value must have
// the given dtype, unless that is Invalid.
func ReadVariable(ctx *fallback.OpKernelContext, handle *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	variable, err := fallback.HandleValue[*fallback.Variable](handle)
	if err != nil {
		return nil, err
	}
	value, err := ctx.Adopt(variable.Read())
	if err != nil || dtype == tensor.Invalid {
		return value, err
	}
	return value, CheckVariableDType(variable, value, dtype)
}

// CheckVariableDType fails with InvalidArgument unless value, which is the variable's, has the given dtype.
func CheckVariableDType(variable *fallback.Variable, value *tensor.Tensor, dtype tensor.DType) error {
	if value.DType() != dtype {
		return status.Errorf(status.InvalidArgument, "variable %q holds %s, not %s", variable.Name(), value.DType(), dtype)
	}
	return nil
}
