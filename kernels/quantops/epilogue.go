package quantops

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/qgemm"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// epilogue makes the output of a layer, and sees to a residual that broadcasts.
type epilogue struct {
	fused.QuantizedEpilogue
	vectors *simd.Table
	// residualInput is where the residual is, if there is one.
	residualInput int
	add           *fallback.Kernel
}

func newEpilogue(c *fallback.OpKernelConstruction, op fused.QuantizedEpilogue, residualInput int) (e epilogue, err error) {
	e = epilogue{QuantizedEpilogue: op, vectors: kernelkit.Table(c), residualInput: residualInput}
	_, _, isClamp := op.Activation.Bounds()
	switch {
	case len(op.ResidualTypes) > 1:
		err = status.Errorf(status.InvalidArgument, "there can be one residual, not %d", len(op.ResidualTypes))
	case max(op.OutputZero, op.ResidualZero) > math.MaxUint8:
		err = status.Errorf(status.InvalidArgument, "zero points must fit in uint8, got %d and %d", op.OutputZero, op.ResidualZero)
	case e.givesLevels() && !(isClamp && op.OutputStep > 0):
		err = status.Errorf(status.InvalidArgument, "a uint8 output needs a positive output_step and no activation but Relu or Relu6, got %v and %q",
			op.OutputStep, op.Activation.Name())
	case !e.givesLevels() && slices.Contains(op.ResidualTypes, tensor.Float32):
		e.add, err = c.NewKernel(fallback.Node{Name: c.Name(), Op: "AddV2", Attrs: opmeta.Attrs{"T": opmeta.Value(tensor.Float32)}})
	}
	return e, err
}

func (e *epilogue) givesLevels() bool { return e.OutputType == tensor.Uint8 }

// unit is the value of 1 in the output, in which the kernels compute.
func (e *epilogue) unit() float32 {
	if e.givesLevels() {
		return e.OutputStep
	}
	return 1
}

// columns checks a layer's scales, biases and zero points, and returns the first two in the output's unit.
func (e *epilogue) columns(s source, cols int) (scales, biases []float32, err error) {
	scale := s.input(fused.ScaleInput)
	bias := s.input(fused.BiasInput)
	zeros := s.input(fused.LayerZerosInput)
	if scale.Len() != cols || !fitsColumns(bias, cols) || !fitsColumns(zeros, cols) {
		return nil, nil, status.Errorf(status.InvalidArgument, "%d columns cannot have %d scales, %d biases and %d zero points",
			cols, scale.Len(), bias.Len(), zeros.Len())
	}
	var shift float32
	if slices.Contains(e.ResidualTypes, tensor.Uint8) {
		shift = float32(e.ResidualZero) * e.ResidualStep
	}
	scales = slices.Clone(tensor.Flat[float32](scale))
	biases = make([]float32, cols)
	copy(biases, tensor.Flat[float32](bias))
	for col := range cols {
		scales[col] /= e.unit()
		biases[col] = (biases[col] - shift) / e.unit()
	}
	return scales, biases, nil
}

func fitsColumns(t *tensor.Tensor, cols int) bool { return t.Len() == 0 || t.Len() == cols }

// result is the tensor that a product writes, and what it does while it writes.
type result struct {
	tensor *tensor.Tensor
	// residual has the tensor's shape, or is nil.
	residual   *tensor.Tensor
	activation fused.Activation
	// isPending is set if the residual and the activation are left to [epilogue.finish].
	isPending bool
}

// start makes the result, in the residual's memory if it can.
func (e *epilogue) start(ctx *fallback.OpKernelContext, shape tensor.Shape) (r result, err error) {
	r.activation = e.Activation
	switch {
	case len(e.ResidualTypes) == 0:
		r.tensor, err = ctx.AllocateOutput(0, shape)
	case ctx.Input(e.residualInput).Shape().Equal(shape):
		r.residual = ctx.Input(e.residualInput)
		r.tensor, err = ctx.ForwardOrAllocateOutput(0, shape, e.residualInput)
	case e.add == nil:
		err = status.Errorf(status.InvalidArgument, "the residual must have shape %s, got %s", shape.String(), ctx.Input(e.residualInput).Shape())
	default:
		r = result{isPending: true}
		r.tensor, err = ctx.AllocateTemp(tensor.Float32, shape)
	}
	return r, err
}

// output describes a result to the integer kernels.
func (e *epilogue) output(r *result) qgemm.Output {
	out := qgemm.Output{Vectors: e.vectors, ResidualScale: 1 / e.unit()}
	low, high, isClamp := r.activation.Bounds()
	out.Bounds = qmatrix.Bounds{Low: low, High: high}
	if !isClamp {
		out.Activation = r.activation.Kind
		out.Alpha = r.activation.Alpha
	}
	if e.givesLevels() {
		out.Levels = tensor.Flat[uint8](r.tensor)
		out.Bounds = qmatrix.Bounds{Low: max(low/e.unit(), -math.MaxUint8), High: min(high/e.unit(), math.MaxUint8), Zero: int32(e.OutputZero)}
	} else {
		out.Floats = tensor.Flat[float32](r.tensor)
	}
	switch {
	case r.residual == nil:
	case r.residual.DType() == tensor.Uint8:
		out.LevelResidual = tensor.Flat[uint8](r.residual)
		out.ResidualScale = e.ResidualStep / e.unit()
	default:
		out.FloatResidual = tensor.Flat[float32](r.residual)
	}
	return out
}

func (e *epilogue) finish(ctx *fallback.OpKernelContext, r *result) error {
	if !r.isPending {
		return nil
	}
	sums, err := ctx.Call(e.add, r.tensor, ctx.Input(e.residualInput))
	if err != nil {
		return err
	}
	ctx.SetOutput(0, sums[0])
	values := tensor.Flat[float32](sums[0])
	e.vectors.Activate(e.Activation.Kind, e.Activation.Alpha, values, 1, len(values), len(values))
	return nil
}
