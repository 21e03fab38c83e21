package mathops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	fallback.RegisterKernel(fused.OpActivation, newActivation)
	fallback.RegisterKernel(fused.OpScaleShift, newScaleShift)
}

func newActivation(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.Activate](c.Attrs())
	return new(vectorizedActivation(kernelkit.Table(c), op.Activation)), err
}

func vectorizedActivation(t *simd.Table, activation fused.Activation) unary[float32, float32] {
	var loop simd.Unary
	cost := vectorFunctionCost
	switch activation.Kind {
	case simd.Identity:
		loop = func(dst, x []float32) { copy(dst, x) }
		cost = vectorCost
	case simd.Relu:
		return vectorizedUnary(t, "Relu")
	case simd.Relu6:
		return vectorizedUnary(t, "Relu6")
	case simd.LeakyRelu:
		loop = func(dst, x []float32) { t.LeakyRelu(dst, x, activation.Alpha) }
		cost = vectorCost
	case simd.HardSigmoid:
		loop, cost = t.HardSigmoid, vectorCost
	case simd.HardSwish:
		loop, cost = t.HardSwish, vectorCost
	case simd.Elu:
		loop = t.Elu
	case simd.Sigmoid:
		loop = t.Sigmoid
	case simd.Tanh:
		loop = t.Tanh
	case simd.Swish:
		loop = t.Swish
	case simd.Gelu:
		loop = t.Gelu
	case simd.GeluTanh:
		loop = t.GeluTanh
	}
	return unary[float32, float32]{loop, costOn(t, cost)}
}

// scaleShift computes activation(x*scale + shift), with a scale and a shift for each channel of the last axis.
type scaleShift struct {
	table *simd.Table
	// activate is nil for the identity.
	activate simd.Unary
	cost     float64
}

func newScaleShift(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.Activate](c.Attrs())
	table := kernelkit.Table(c)
	k := &scaleShift{table: table, cost: costOn(table, vectorCost)}
	if !op.Activation.IsIdentity() {
		activation := vectorizedActivation(table, op.Activation)
		k.activate, k.cost = activation.loop, max(k.cost, activation.cost)
	}
	return k, err
}

// The channels of several pixels are treated as one row when they would leave vectors partly empty.
const vectorLen, minScaleShiftRow = 16, 128

func (k *scaleShift) Compute(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(0)
	if err := kernelkit.CheckMinRank(x, "x", 1); err != nil {
		return err
	}
	channels := x.Dim(-1)
	rowLen := channels
	if 0 < channels && channels < minScaleShiftRow && x.Len() >= 4*broadcast.BlockLen {
		rowLen *= max(vectorLen, minScaleShiftRow/channels/vectorLen*vectorLen)
	}
	scale, err := coefficientRow(ctx, ctx.Input(fused.ChannelScaleInput), channels, rowLen, 1)
	if err != nil {
		return status.Annotate(err, "scale")
	}
	shift, err := coefficientRow(ctx, ctx.Input(fused.ChannelShiftInput), channels, rowLen, 0)
	if err != nil {
		return status.Annotate(err, "shift")
	}
	out, err := ctx.ForwardOrAllocateOutput(0, x.Shape(), 0)
	if err != nil || x.Len() == 0 {
		return err
	}
	job := scaleShiftJob{k, tensor.Flat[float32](out), tensor.Flat[float32](x), scale, shift}
	return fallback.Parallel(ctx, (x.Len()-1)/rowLen+1, k.cost*float64(rowLen), job)
}

// coefficientRow repeats the values of t to fill a row. t has one for each channel, one for all, or none.
func coefficientRow(ctx *fallback.OpKernelContext, t *tensor.Tensor, channels, rowLen int, whenAbsent float32) ([]float32, error) {
	values := tensor.Flat[float32](t)
	if t.Rank() > 1 || len(values) > 1 && len(values) != channels {
		return nil, status.Errorf(status.InvalidArgument, "shape %s does not suit an input of %d channels", t.Shape(), channels)
	}
	if len(values) == rowLen {
		return values, nil
	}
	row, err := fallback.Scratch[float32](ctx, rowLen)
	if len(values) == 0 {
		kernelkit.Fill(row, whenAbsent)
	} else {
		kernelkit.Repeat(row, copy(row, values))
	}
	return row, err
}

// scaleShiftJob has rows for items. The last may be short.
type scaleShiftJob struct {
	kernel               *scaleShift
	dst, x, scale, shift []float32
}

func (j scaleShiftJob) Run(_, lo, hi int) {
	rowLen := len(j.scale)
	blockLen := max(1, 2*broadcast.BlockLen/rowLen) * rowLen
	for start, end := lo*rowLen, min(hi*rowLen, len(j.dst)); start < end; {
		n := min(blockLen, end-start)
		cols := min(n, rowLen)
		dst := j.dst[start:][:n-n%cols]
		j.kernel.table.ScaleShift(dst, j.x[start:], j.scale[:cols], j.shift)
		if j.kernel.activate != nil {
			j.kernel.activate(dst, dst)
		}
		start += len(dst)
	}
}
