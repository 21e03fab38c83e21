package quantops

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/qgemm"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	fallback.RegisterKernel(fused.OpQuantizedMatMul, newDense)
	fallback.RegisterKernel(fused.OpQuantizedConv, newConvolution)
}

var layerInputs = []int{fused.WeightsInput, fused.ScaleInput, fused.BiasInput, fused.LayerZerosInput}

// layer is packed weights, with the shape that they had.
type layer struct {
	*qgemm.Layer
	shape tensor.Shape
}

func (e *epilogue) newLayer(s source, layout qmatrix.Layout) (*layer, error) {
	if layout.Depth() > qmatrix.MaxDepth {
		return nil, status.Errorf(status.InvalidArgument, "a sum of %d products could overflow; the most is %d", layout.Depth(), qmatrix.MaxDepth)
	}
	scales, biases, err := e.columns(s, layout.Cols)
	if err != nil {
		return nil, err
	}
	zeros := tensor.Flat[int8](s.input(fused.LayerZerosInput))
	return &layer{qgemm.NewLayer(s.pack(layout), zeros, scales, biases), slices.Clone(s.input(fused.WeightsInput).Shape())}, nil
}

// readInput returns a layer's activations.
func readInput(ctx *fallback.OpKernelContext) (qgemm.Input, error) {
	x := ctx.Input(fused.DataInput)
	if x.DType() == tensor.Float32 {
		return qgemm.Input{Floats: tensor.Flat[float32](x)}, nil
	}
	scale, zero, err := readStep(ctx.Input(fused.DataStepInput), ctx.Input(fused.DataZeroPointInput))
	return qgemm.Input{Levels: tensor.Flat[uint8](x), Scale: scale, Zero: zero}, err
}

func readStep(scale, zero *tensor.Tensor) (float32, uint8, error) {
	if scale.Len() != 1 || zero.Len() > 1 {
		return 0, 0, status.Errorf(status.InvalidArgument, "a uint8 input must have one scale and at most one zero point, got shapes %s and %s", scale.Shape(), zero.Shape())
	}
	var zeros [1]uint8
	copy(zeros[:], tensor.Flat[uint8](zero))
	return tensor.Flat[float32](scale)[0], zeros[0], nil
}

// tensordot is how the last dimensions of the data meet the first of the weights.
type tensordot struct{ dims int }

// layout checks the weights, and returns their layout as a matrix.
func (t tensordot) layout(weights tensor.Shape) (qmatrix.Layout, error) {
	if len(weights) < t.dims || weights.Len() == 0 {
		return qmatrix.Layout{}, status.Errorf(status.InvalidArgument, "the weights must have rank %d or more and not be empty, got shape %s", t.dims, weights.String())
	}
	return qmatrix.Layout{Taps: 1, Run: weights[:t.dims].Len(), Cols: weights[t.dims:].Len()}, nil
}

// appendShape checks the data, and appends the product's shape.
func (t tensordot) appendShape(dst, data, weights tensor.Shape) (tensor.Shape, error) {
	leading := len(data) - t.dims
	if leading < 0 || !data[leading:].Equal(weights[:t.dims]) {
		return nil, cannotMultiply(data, weights)
	}
	return append(append(dst, data[:leading]...), weights[t.dims:]...), nil
}

func cannotMultiply(a, b tensor.Shape) error {
	return status.Errorf(status.InvalidArgument, "cannot multiply tensors of shapes %s and %s", a.String(), b.String())
}

type dense struct {
	epilogue
	tensordot
	epsilon float32
	weights prepared[layer]
}

func newDense(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.QuantizedMatMul](c.Attrs())
	if err != nil {
		return nil, err
	}
	k := &dense{tensordot: tensordot{op.ContractDims}, epsilon: op.Epsilon}
	k.epilogue, err = newEpilogue(c, op.QuantizedEpilogue, fused.LayerResidualInput)
	if err != nil {
		return nil, err
	}
	k.weights = prepare(c, k.pack, layerInputs...)
	return k, nil
}

func (k *dense) pack(s source) (*layer, error) {
	layout, err := k.layout(s.input(fused.WeightsInput).Shape())
	if err != nil {
		return nil, err
	}
	return k.newLayer(s, layout)
}

func (k *dense) Compute(ctx *fallback.OpKernelContext) error {
	w, err := k.weights.get(ctx)
	if err != nil {
		return err
	}
	var dims [6]int
	shape, err := k.appendShape(dims[:0], ctx.Input(fused.DataInput).Shape(), w.shape)
	if err != nil {
		return err
	}
	return k.run(ctx, w, shape, func(in qgemm.Input) (qgemm.Operand, error) {
		in.Epsilon = k.epsilon
		return w.Matrix(ctx, in, shape.Len()/w.Cols)
	})
}

// run computes an output of some shape from the operand that is made of the input.
func (e *epilogue) run(ctx *fallback.OpKernelContext, w *layer, shape tensor.Shape, operand func(qgemm.Input) (qgemm.Operand, error)) error {
	in, err := readInput(ctx)
	if err != nil {
		return err
	}
	out, err := e.start(ctx, shape)
	if err != nil {
		return err
	}
	if out.tensor.Len() > 0 {
		a, err := operand(in)
		if err != nil {
			return err
		}
		if err := w.Multiply(ctx, a, e.output(&out)); err != nil {
			return err
		}
	}
	return e.finish(ctx, &out)
}

type convolution struct {
	epilogue
	spec   window.Spec
	filter prepared[layer]
}

func newConvolution(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.QuantizedConv](c.Attrs())
	if err != nil {
		return nil, err
	}
	k := &convolution{spec: op.Window}
	k.epilogue, err = newEpilogue(c, op.QuantizedEpilogue, fused.LayerResidualInput)
	if err != nil {
		return nil, err
	}
	k.filter = prepare(c, k.pack, layerInputs...)
	return k, nil
}

func checkFilter(filter tensor.Shape) error {
	if len(filter) != 4 || filter.Len() == 0 {
		return status.Errorf(status.InvalidArgument, "the filter must have rank 4 and not be empty, got shape %s", filter.String())
	}
	return nil
}

// resolve checks an input against a filter that has no groups.
func resolve(spec *window.Spec, input, filter tensor.Shape) (window.Geometry, error) {
	g, err := spec.Resolve(input, [3]int{1, filter[0], filter[1]})
	if err == nil && g.Channels != filter[2] {
		err = status.Errorf(status.InvalidArgument, "a filter of shape %s does not suit an input of %d channels", filter.String(), g.Channels)
	}
	return g, err
}

func (k *convolution) pack(s source) (*layer, error) {
	shape := s.input(fused.WeightsInput).Shape()
	if err := checkFilter(shape); err != nil {
		return nil, err
	}
	return k.newLayer(s, qmatrix.FilterLayout(shape, k.spec.Dilations[window.Width]))
}

func (k *convolution) Compute(ctx *fallback.OpKernelContext) error {
	w, err := k.filter.get(ctx)
	if err != nil {
		return err
	}
	g, err := resolve(&k.spec, ctx.Input(fused.DataInput).Shape(), w.shape)
	if err != nil {
		return err
	}
	shape := tensor.Shape{g.Batch, g.Height.Out, g.Width.Out, w.Cols}
	return k.run(ctx, w, shape, func(in qgemm.Input) (qgemm.Operand, error) { return w.Images(ctx, in, &g) })
}
