package nnops

import (
	"cmp"
	"context"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	defineWithHalves(opmeta.Op("LRN").Input("input: T").Output("output: T").
		Attr("depth_radius: int = 5", "bias: float = 1.0", "alpha: float = 1.0", "beta: float = 0.5", "T: {half, bfloat16, float} = DT_FLOAT").
		SameShapeAs(0).CostPerElement(4 * kernelkit.LoopOperations))
	register[float32](newResponseNorm, "LRN")
}

// responseNorm divides each value by (bias + alpha·Σx²)^beta, summing over the channels within radius.
type responseNorm struct {
	table             *simd.Table
	radius            int
	bias, alpha, beta float32
}

func newResponseNorm(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &responseNorm{table: kernelkit.Table(c)}
	err := cmp.Or(c.GetAttr("depth_radius", &k.radius), c.GetAttr("bias", &k.bias), c.GetAttr("alpha", &k.alpha), c.GetAttr("beta", &k.beta))
	if err == nil && k.radius < 0 {
		err = status.Errorf(status.InvalidArgument, "depth_radius must not be negative, got %d", k.radius)
	}
	return k, err
}

func (k *responseNorm) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	if err := kernelkit.CheckRank(input, "input", 4); err != nil {
		return err
	}
	out, err := kernelkit.Output[float32](ctx, 0, input.Shape()...)
	if err != nil || len(out) == 0 {
		return err
	}
	channels := input.Dim(3)
	radius := min(k.radius, channels-1)
	taps, tapsErr := fallback.Scratch[int](ctx, 2*radius+1)
	squares, squaresErr := fallback.Scratch[float32](ctx, kernelkit.MultiplySizes(channels+2*radius, ctx.Host().Cores()))
	if err := cmp.Or(tapsErr, squaresErr); err != nil {
		return err
	}
	clear(squares)
	for i := range taps {
		taps[i] = i
	}
	cost := float64(channels) * (2*expCost + float64(len(taps))*vectorCost)
	job := responseNormJob{k, ctx.Context(), out, tensor.Flat[float32](input), squares, taps, channels}
	return cmp.Or(fallback.Parallel(ctx, len(out)/channels, cost, job), ctx.Context().Err())
}

// sumsPerCheck is how much work is done between two looks at the context.
const sumsPerCheck = 1 << 22

type responseNormJob struct {
	*responseNorm
	call     context.Context
	out, in  []float32
	squares  []float32 // for each worker, one pixel's squares between margins of zeros
	taps     []int
	channels int
}

func (j responseNormJob) Run(worker, lo, hi int) {
	margin := len(j.taps) / 2
	padded := j.squares[worker*(j.channels+2*margin):]
	out, in := j.out[lo*j.channels:hi*j.channels], j.in[lo*j.channels:]
	for pixel := 0; pixel < len(out); pixel += j.channels {
		j.table.Square(padded[margin:][:j.channels], in[pixel:])
		// One pixel's work grows with the square of its channels.
		step := max(sumsPerCheck/len(j.taps), 1)
		for first := 0; first < j.channels; first += step {
			if first > 0 && j.call.Err() != nil {
				return
			}
			count := min(step, j.channels-first)
			j.table.SumTaps(out[pixel+first:][:count], padded[first:], j.taps, count, 0, j.alpha)
		}
	}
	j.table.Add.VectorScalar(out, out, j.bias)
	switch j.beta {
	case 1:
		j.table.Reciprocal(out, out)
	case 0.5:
		j.table.Rsqrt(out, out)
	default:
		j.table.Log(out, out)
		j.table.Mul.VectorScalar(out, out, -j.beta)
		j.table.Exp(out, out)
	}
	j.table.Mul.Vectors(out, out, in)
}
