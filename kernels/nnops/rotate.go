package nnops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/status"
)

func init() { fallback.RegisterKernel(fused.OpRotate, newRotate) }

type rotate struct{ fused.Rotate }

func newRotate(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.Rotate](c.Attrs())
	return rotate{op}, err
}

func (k rotate) Compute(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(fused.DataInput)
	if x.Rank() == 0 || x.Dim(-1)%2 != 0 {
		return status.Errorf(status.InvalidArgument, "the last size of x must be even, got shape %s", x.Shape())
	}
	job := rotateJob{distance: x.Dim(-1) / 2}
	if k.IsInterleaved {
		job.distance = 1
	}
	var err error
	if job.in, job.out, err = inputAndOutput[float32](ctx); err != nil || len(job.out) == 0 {
		return err
	}
	return fallback.Parallel(ctx, len(job.out)/job.distance/2, float64(job.distance)*scalarCost, job)
}

// rotateJob's items are groups of pairs, whose members lie distance apart.
type rotateJob struct {
	in, out  []float32
	distance int
}

func (j rotateJob) Run(_, lo, hi int) {
	for start := 2 * lo * j.distance; start < 2*hi*j.distance; start += 2 * j.distance {
		for i := start; i < start+j.distance; i++ {
			j.out[i], j.out[i+j.distance] = -j.in[i+j.distance], j.in[i]
		}
	}
}
