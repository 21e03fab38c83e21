package nnops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
)

func init() { fallback.RegisterKernel(fused.OpLayerNorm, newLayerNorm) }

// layerNorm normalises along the last axis.
type layerNorm struct {
	table   *simd.Table
	epsilon float32
	isRMS   bool
}

func newLayerNorm(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.LayerNorm](c.Attrs())
	return &layerNorm{table: kernelkit.Table(c), epsilon: op.Epsilon, isRMS: op.IsRMS}, err
}

func (k *layerNorm) Compute(ctx *fallback.OpKernelContext) error {
	if err := kernelkit.CheckMinRank(ctx.Input(0), "x", 1); err != nil {
		return err
	}
	cols := ctx.Input(0).Dim(-1)
	gamma, gammaErr := vector[float32](ctx, fused.GammaInput, "gamma", cols)
	beta, betaErr := vector[float32](ctx, fused.BetaInput, "beta", cols)
	if err := cmp.Or(gammaErr, betaErr); err != nil {
		return err
	}
	in, out, err := inputAndOutput[float32](ctx)
	if err != nil || len(out) == 0 {
		return err
	}
	const rowCost = 30
	return fallback.Parallel(ctx, len(out)/cols, rowCost+float64(cols)*2*vectorCost, layerNormJob{k, out, in, gamma, beta})
}

type layerNormJob struct {
	*layerNorm
	out, in, gamma, beta []float32
}

func (j layerNormJob) Run(_, lo, hi int) {
	cols := len(j.gamma)
	if !j.isRMS {
		j.table.LayerNorm(j.out[lo*cols:hi*cols], j.in[lo*cols:], nil, j.gamma, j.beta, j.epsilon)
		return
	}
	for row := lo; row < hi; row++ {
		in, out := j.in[row*cols:][:cols], j.out[row*cols:][:cols]
		meanSquare := j.table.Dot(in, in) / float32(cols)
		j.table.Mul.VectorScalar(out, in, float32(1/math.Sqrt(float64(meanSquare+j.epsilon))))
		j.table.ScaleShift(out, out, j.gamma, j.beta)
	}
}
