package signalops

import (
	"cmp"
	"context"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxTransformRank is the most axes that one op transforms.
const maxTransformRank = 3

// direction is a kind of one-dimensional transform.
type direction int

const (
	forward direction = iota
	inverse
	fromReal
	toReal
)

func init() {
	const complexAttr, realAttr = "Tcomplex: {complex64, complex128} = DT_COMPLEX64", "Treal: {float, double} = DT_FLOAT"
	for i, suffix := range [maxTransformRank]string{"", "2D", "3D"} {
		rank := i + 1
		kernelkit.Define(opmeta.Op("FFT"+suffix).Input("input: Tcomplex").Output("output: Tcomplex").Attr(complexAttr), newFFT(forward, rank))
		kernelkit.Define(opmeta.Op("IFFT"+suffix).Input("input: Tcomplex").Output("output: Tcomplex").Attr(complexAttr), newFFT(inverse, rank))
		kernelkit.Define(opmeta.Op("RFFT"+suffix).Input("input: Treal", "fft_length: int32").Output("output: Tcomplex").
			Attr(realAttr, complexAttr), newFFT(fromReal, rank))
		kernelkit.Define(opmeta.Op("IRFFT"+suffix).Input("input: Tcomplex", "fft_length: int32").Output("output: Treal").
			Attr(realAttr, complexAttr), newFFT(toReal, rank))
	}
}

// fft transforms the last axes of a tensor, one after another.
type fft struct {
	passes []pass
}

// pass transforms one axis.
type pass struct {
	direction direction
	// axis counts among the transformed axes.
	axis  int
	plans *planCache
}

// newFFT orders the passes so that only the last axis meets real numbers.
func newFFT(last direction, rank int) fallback.Factory {
	return func(*fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		k := &fft{}
		for axis := range rank {
			k.passes = append(k.passes, pass{forward, axis, new(planCache)})
			if last == inverse || last == toReal {
				k.passes[axis].direction = inverse
			}
		}
		k.passes[rank-1] = pass{last, rank - 1, &planCache{isReal: last == fromReal || last == toReal}}
		if last == fromReal {
			slices.Reverse(k.passes)
		}
		return k, nil
	}
}

// sizes returns how many elements of a line a transform of length n reads and writes.
func (d direction) sizes(n int) (read, written int) {
	switch {
	case d == fromReal && n > 0:
		return n, n/2 + 1
	case d == toReal:
		return n/2 + 1, n
	default:
		return n, n
	}
}

func (k *fft) Compute(ctx *fallback.OpKernelContext) error {
	src := ctx.Input(0)
	if err := kernelkit.CheckMinRank(src, "the input", len(k.passes)); err != nil {
		return err
	}
	batchRank := src.Rank() - len(k.passes)
	lengths := src.Shape()[batchRank:]
	if ctx.NumInputs() > 1 {
		if err := kernelkit.CheckShape(ctx.Input(1), "fft_length", len(k.passes)); err != nil {
			return err
		}
		lengths = kernelkit.SmallInts(ctx.Input(1))
	}
	shape := kernelkit.CopyShape(src.Shape()...)
	for _, p := range k.passes {
		n, axis := lengths[p.axis], batchRank+p.axis
		read, written := p.direction.sizes(n)
		if n < 0 || shape[axis] != 0 && shape[axis] < read {
			return status.Errorf(status.InvalidArgument, "axis %d of shape %s does not suit a transform of length %d", axis, src.Shape(), n)
		}
		shape[axis] = written
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil {
		return err
	}
	if src.Len() == 0 || out.Len() == 0 {
		clear(out.Bytes())
		return nil
	}
	copy(shape, src.Shape())
	for i, p := range k.passes {
		n := lengths[p.axis]
		axis := batchRank + p.axis
		dst := out
		_, shape[axis] = p.direction.sizes(n)
		if i < len(k.passes)-1 {
			if dst, err = ctx.AllocateTemp(tensor.Complex128, shape); err != nil {
				return err
			}
		}
		job := lineJob{pass: p, call: ctx.Context(), dst: dst, src: src, n: n, dstLen: shape[axis], srcLen: src.Dim(axis), stride: shape[axis+1:].Len()}
		lines := dst.Len() / job.dstLen
		if err := checkMemory(ctx, n, lines); err != nil {
			return err
		}
		if err := cmp.Or(fallback.Parallel(ctx, lines, transformCost(n), job), job.call.Err()); err != nil {
			return err
		}
		src = dst
	}
	return nil
}

// lineJob transforms [outer, srcLen, stride] into [outer, dstLen, stride]. An item is one line along the middle.
type lineJob struct {
	pass
	call                      context.Context
	dst, src                  *tensor.Tensor
	n, dstLen, srcLen, stride int
}

func (j lineJob) Run(_, lo, hi int) {
	p := j.plans.take(j.n)
	defer j.plans.giveBack(p)
	for item := lo; item < hi; item++ {
		outer, col := item/j.stride, item%j.stride
		from := line{j.src, outer*j.srcLen*j.stride + col, j.stride}
		to := line{j.dst, outer*j.dstLen*j.stride + col, j.stride}
		switch j.direction {
		case forward:
			from.loadComplexes(p.bins)
			p.transform(j.call, p.bins)
			to.storeComplexes(p.bins, 1)
		case inverse:
			from.loadComplexes(p.bins)
			p.transform.invert(j.call, p.bins)
			to.storeComplexes(p.bins, 1/float64(j.n))
		case fromReal:
			from.loadReals(p.samples)
			p.forwardReal(j.call)
			to.storeComplexes(p.halfSpectrum(), 1)
		case toReal:
			from.loadComplexes(p.halfSpectrum())
			p.inverseReal(j.call)
			to.storeReals(p.samples, 1/float64(j.n))
		}
	}
}
