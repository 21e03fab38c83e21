package matrixops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// The inputs of a fused product or convolution. A plain one has only the first two.
const (
	dataInput = iota
	weightsInput
	scaleInput
	biasInput
	residualInput
)

// withEpilogue declares what follows the weights in a fused op. An empty scale or bias is absent.
func withEpilogue(op *opmeta.Builder) *opmeta.Builder {
	return op.Input("scale: float", "bias: float").Attr(kernelkit.ActivationAttrs...)
}

func withResidual(op *opmeta.Builder) *opmeta.Builder {
	return withEpilogue(op).Input("residual: num_residuals * float").Attr("num_residuals: int >= 0 = 0")
}

// epilogue turns a product into activation(product*scale + bias + residual). That of a plain op does nothing.
type epilogue struct {
	kernels    *matrix.Kernels
	isFused    bool
	activation simd.Activation
	alpha      float32
	// constantBias is padded as package gemm wants it.
	constantBias []float32
	// add is for a residual that broadcasts.
	add *fallback.Kernel
}

func newEpilogue(c *fallback.OpKernelConstruction) (e epilogue, err error) {
	e = epilogue{kernels: matrix.For(kernelkit.Table(c)), isFused: c.NumInputs() > biasInput}
	if !e.isFused {
		return e, nil
	}
	if e.activation, e.alpha, err = kernelkit.ReadActivation(c); err != nil {
		return e, err
	}
	e.constantBias = paddedBias(c.ConstantInput(biasInput))
	switch residuals := c.Attrs()["num_residuals"].GetI(); {
	case residuals > 1:
		err = status.Errorf(status.InvalidArgument, "num_residuals must be 0 or 1, got %d", residuals)
	case residuals == 1:
		e.add, err = c.NewKernel(fallback.Node{Name: c.Name(), Op: "AddV2", Attrs: opmeta.Attrs{"T": opmeta.Value(tensor.Float32)}})
	}
	return e, err
}

func paddedBias(bias *tensor.Tensor) []float32 {
	if bias == nil || bias.Len() == 0 {
		return nil
	}
	padded := aligned.Floats(bias.Len() + gemm.BiasSlack)
	copy(padded, tensor.Flat[float32](bias))
	return padded
}

// constantWeights returns the weights, followed by any scale, if they are all constant.
func (e *epilogue) constantWeights(c *fallback.OpKernelConstruction) (constants []*tensor.Tensor, scale []float32) {
	weights := c.ConstantInput(weightsInput)
	switch {
	case weights == nil || e.isFused && c.ConstantInput(scaleInput) == nil:
		return nil, nil
	case !e.isFused || c.ConstantInput(scaleInput).Len() == 0:
		return []*tensor.Tensor{weights}, nil
	default:
		return []*tensor.Tensor{weights, c.ConstantInput(scaleInput)}, tensor.Flat[float32](c.ConstantInput(scaleInput))
	}
}

// scale checks the scale and the bias against the count of columns, and returns the scale.
func (e *epilogue) scale(ctx *fallback.OpKernelContext, cols int) ([]float32, error) {
	if !e.isFused {
		return nil, nil
	}
	scale, bias := ctx.Input(scaleInput), ctx.Input(biasInput)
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
	case takesResidual && ctx.Input(residualInput).Shape().Equal(shape):
		r.Residual = tensor.Flat[float32](ctx.Input(residualInput))
		r.tensor, err = ctx.ForwardOrAllocateOutput(0, shape, residualInput)
	default:
		r.isPending = true
		r.tensor, err = ctx.AllocateTemp(tensor.Float32, shape)
		return r, err
	}
	r.Activation, r.Alpha = e.activation, e.alpha
	return r, err
}

// bias returns the bias, padded as package gemm wants it.
func (e *epilogue) bias(ctx *fallback.OpKernelContext) ([]float32, error) {
	if e.isFused && e.constantBias == nil && ctx.Input(biasInput).Len() > 0 {
		return scratchBias(ctx, ctx.Input(biasInput))
	}
	return e.constantBias, nil
}

func scratchBias(ctx *fallback.OpKernelContext, bias *tensor.Tensor) ([]float32, error) {
	padded, err := fallback.Scratch[float32](ctx, bias.Len()+gemm.BiasSlack)
	if err == nil {
		clear(padded[copy(padded, tensor.Flat[float32](bias)):])
	}
	return padded, err
}

func (e *epilogue) finish(ctx *fallback.OpKernelContext, r *result) error {
	if !r.isPending {
		return nil
	}
	sums, err := ctx.Call(e.add, r.tensor, ctx.Input(residualInput))
	if err != nil {
		return err
	}
	ctx.SetOutput(0, sums[0])
	values := tensor.Flat[float32](sums[0])
	e.kernels.Vector.Activate(e.activation, e.alpha, values, 1, len(values), len(values))
	return nil
}
