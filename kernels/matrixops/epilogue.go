package matrixops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// epilogue turns a product into activation(product*scale + bias + residual). That of a plain op does nothing.
type epilogue struct {
	kernels    *matrix.Kernels
	isFused    bool
	activation fused.Activation
	// constantBias is padded as package gemm wants it.
	constantBias []float32
	// add is for a residual that broadcasts.
	add *fallback.Kernel
}

// noEpilogue is that of a plain op, whose only inputs are the data and the weights.
func noEpilogue(c *fallback.OpKernelConstruction) epilogue {
	return epilogue{kernels: matrix.For(kernelkit.Table(c))}
}

func newEpilogue(c *fallback.OpKernelConstruction, op fused.Epilogue) (e epilogue, err error) {
	e = noEpilogue(c)
	e.isFused = true
	e.activation = op.Activation
	e.constantBias = paddedBias(c.ConstantInput(fused.BiasInput))
	if op.HasResidual {
		e.add, err = c.NewKernel(fallback.Node{Name: c.Name(), Op: "AddV2", Attrs: opmeta.Attrs{"T": opmeta.Value(tensor.Float32)}})
	}
	return e, err
}

// withBias returns the epilogue of a product that adds a padded bias, and then applies an activation.
func withBias(bias []float32, activation fused.Activation) gemm.Epilogue {
	return gemm.Epilogue{Bias: bias, Activation: activation.Kind, Alpha: activation.Alpha}
}

// paddedBias returns nil unless there is a bias.
func paddedBias(bias *tensor.Tensor) []float32 {
	if bias == nil {
		return nil
	}
	return gemm.PadBias(tensor.Flat[float32](bias))
}

// constantWeights returns the weights, followed by any scale, if they are all constant.
func (e *epilogue) constantWeights(c *fallback.OpKernelConstruction) (constants []*tensor.Tensor, scale []float32) {
	weights := c.ConstantInput(fused.WeightsInput)
	switch {
	case weights == nil || e.isFused && c.ConstantInput(fused.ScaleInput) == nil:
		return nil, nil
	case !e.isFused || c.ConstantInput(fused.ScaleInput).Len() == 0:
		return []*tensor.Tensor{weights}, nil
	default:
		return []*tensor.Tensor{weights, c.ConstantInput(fused.ScaleInput)}, tensor.Flat[float32](c.ConstantInput(fused.ScaleInput))
	}
}

// scale checks the scale and the bias against the count of columns, and returns the scale.
func (e *epilogue) scale(ctx *fallback.OpKernelContext, cols int) ([]float32, error) {
	if !e.isFused {
		return nil, nil
	}
	scale := ctx.Input(fused.ScaleInput)
	bias := ctx.Input(fused.BiasInput)
	if !fitsColumns(scale.Len(), cols) || !fitsColumns(bias.Len(), cols) {
		return nil, status.Errorf(status.InvalidArgument, "scale and bias must be empty or have %d elements, got shapes %s and %s", cols, scale.Shape(), bias.Shape())
	}
	return tensor.Flat[float32](scale), nil
}

func fitsColumns(n, cols int) bool { return n == 0 || n == cols }

// result is the tensor that a product writes, and what it does while it writes.
type result struct {
	tensor *tensor.Tensor
	gemm.Epilogue
	// isPending is set if the residual and the activation are left to [epilogue.finish].
	isPending bool
}

// start makes the result, in the residual's memory if it can.
func (e *epilogue) start(ctx *fallback.OpKernelContext, shape tensor.Shape, takesResidual bool) (r result, err error) {
	if r.Bias, err = e.bias(ctx); err != nil {
		return r, err
	}
	switch {
	case e.add == nil:
		r.tensor, err = ctx.AllocateOutput(0, shape)
	case takesResidual && ctx.Input(fused.ResidualInput).Shape().Equal(shape):
		r.Residual = tensor.Flat[float32](ctx.Input(fused.ResidualInput))
		r.tensor, err = ctx.ForwardOrAllocateOutput(0, shape, fused.ResidualInput)
	default:
		r.isPending = true
		r.tensor, err = ctx.AllocateTemp(tensor.Float32, shape)
		return r, err
	}
	r.Activation, r.Alpha = e.activation.Kind, e.activation.Alpha
	return r, err
}

// bias returns the bias, padded as package gemm wants it.
func (e *epilogue) bias(ctx *fallback.OpKernelContext) ([]float32, error) {
	if e.isFused && e.constantBias == nil && ctx.Input(fused.BiasInput).Len() > 0 {
		return gemm.ScratchBias(ctx, tensor.Flat[float32](ctx.Input(fused.BiasInput)))
	}
	return e.constantBias, nil
}

func (e *epilogue) finish(ctx *fallback.OpKernelContext, r *result) error {
	if !r.isPending {
		return nil
	}
	sums, err := ctx.Call(e.add, r.tensor, ctx.Input(fused.ResidualInput))
	if err != nil {
		return err
	}
	ctx.SetOutput(0, sums[0])
	values := tensor.Flat[float32](sums[0])
	e.kernels.Vector.Activate(e.activation.Kind, e.activation.Alpha, values, 1, len(values), len(values))
	return nil
}
