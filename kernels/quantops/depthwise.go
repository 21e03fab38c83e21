package quantops

import (
	"cmp"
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
	fallback.RegisterKernel(fused.OpQuantizedDepthwise, newDepthwise,
		fallback.TypeConstraint("Tin", tensor.Uint8), fallback.TypeConstraint("Tout", tensor.Uint8))
}

type depthwise struct {
	epilogue
	spec   window.Spec
	filter prepared[depthwiseFilter]
}

type depthwiseFilter struct {
	qmatrix.Depthwise
	kernels *qmatrix.Kernels
	shape   tensor.Shape
}

func newDepthwise(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.QuantizedConv](c.Attrs())
	if err != nil {
		return nil, err
	}
	if len(op.ResidualTypes) > 0 {
		return nil, status.Errorf(status.InvalidArgument, "a depthwise convolution takes no residual")
	}
	k := &depthwise{spec: op.Window}
	k.epilogue, err = newEpilogue(c, op.QuantizedEpilogue, fused.LayerResidualInput)
	if err != nil {
		return nil, err
	}
	k.filter = prepare(c, k.pack, append([]int{fused.DataStepInput, fused.DataZeroPointInput}, layerInputs...)...)
	return k, nil
}

func (k *depthwise) pack(s source) (*depthwiseFilter, error) {
	filter := s.input(fused.WeightsInput)
	if err := checkFilter(filter.Shape()); err != nil {
		return nil, err
	}
	channels := filter.Dim(2)
	if channels < qmatrix.MinChannels || filter.Dim(3) != 1 || filter.Len()/channels > qmatrix.MaxDepth {
		return nil, status.Errorf(status.InvalidArgument, "the filter must have at most %d taps, and one output for each of at least %d channels, got shape %s",
			qmatrix.MaxDepth, qmatrix.MinChannels, filter.Shape())
	}
	scales, biases, columnsErr := k.columns(s, channels)
	inputScale, inputZero, stepErr := readStep(s.input(fused.DataStepInput), s.input(fused.DataZeroPointInput))
	if err := cmp.Or(columnsErr, stepErr); err != nil {
		return nil, err
	}
	k.vectors.Mul.VectorScalar(scales, scales, inputScale)
	zeros := make([]int8, channels)
	copy(zeros, tensor.Flat[int8](s.input(fused.LayerZerosInput)))
	weights := make([]int16, filter.Len())
	for i, level := range tensor.Flat[int8](filter) {
		weights[i] = int16(level) - int16(zeros[i%channels])
	}
	return &depthwiseFilter{s.kernels.PackDepthwise(weights, inputZero, scales, biases), s.kernels, slices.Clone(filter.Shape())}, nil
}

func (k *depthwise) Compute(ctx *fallback.OpKernelContext) error {
	filter, err := k.filter.get(ctx)
	if err != nil {
		return err
	}
	g, geometryErr := resolve(&k.spec, ctx.Input(fused.DataInput).Shape(), filter.shape)
	in, inputErr := readInput(ctx)
	if err := cmp.Or(geometryErr, inputErr); err != nil {
		return err
	}
	r, err := k.start(ctx, tensor.Shape{g.Batch, g.Height.Out, g.Width.Out, g.Channels})
	if err != nil || r.tensor.Len() == 0 {
		return err
	}
	out := k.output(&r)
	return qgemm.Depthwise(ctx, filter.kernels, filter.Depthwise, in, &g, out.Levels, out.Bounds)
}
