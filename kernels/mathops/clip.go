package mathops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("ClipByValue").Input("t: T", "clip_value_min: T", "clip_value_max: T").Output("output: T").Attr("T: numbertype").
		SameShapeAs(0))

	register[float32]("ClipByValue", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return &vectorizedClip{kernelkit.Table(c), newClip(clip[float32])}, nil
	})
	registerClip(clip[float64])
	registerClip(clip[int8])
	registerClip(clip[int16])
	registerClip(clip[int32])
	registerClip(clip[int64])
	registerClip(clip[uint8])
	registerClip(clip[uint16])
	registerClip(clipParts[complex64])
	registerClip(clipParts[complex128])
}

func registerClip[T tensor.Number](loop func(dst, x, lo, hi []T)) {
	register[T]("ClipByValue", shared(newClip(loop)))
}

func newClip[T tensor.Number](loop func(dst, x, lo, hi []T)) fallback.OpKernel {
	clip := &broadcast.Ternary[T, T]{Vectors: loop, Cost: loopCost}
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		if err := checkShapeOrScalar(ctx, ctx.Input(0).Shape()); err != nil {
			return err
		}
		return clip.Compute(ctx)
	})
}

// sameShapesOrScalars lets a kernel broadcast nothing but scalars.
type sameShapesOrScalars struct{ kernel fallback.OpKernel }

func (k sameShapesOrScalars) Compute(ctx *fallback.OpKernelContext) error {
	var shape tensor.Shape
	for _, input := range ctx.Inputs() {
		if len(shape) == 0 {
			shape = input.Shape()
		}
	}
	if err := checkShapeOrScalar(ctx, shape); err != nil {
		return err
	}
	return k.kernel.Compute(ctx)
}

func checkShapeOrScalar(ctx *fallback.OpKernelContext, shape tensor.Shape) error {
	for i, input := range ctx.Inputs() {
		if input.Rank() > 0 && !input.Shape().Equal(shape) {
			return status.Errorf(status.InvalidArgument, "input %d must be a scalar or have shape %s, got %s", i, shape, input.Shape())
		}
	}
	return nil
}

// vectorizedClip takes the usual case, in which the bounds are scalars and in order.
type vectorizedClip struct {
	table   *simd.Table
	general fallback.OpKernel
}

func (k *vectorizedClip) Compute(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(0)
	lo := tensor.Flat[float32](ctx.Input(1))
	hi := tensor.Flat[float32](ctx.Input(2))
	if isUsual := ctx.Input(1).Rank() == 0 && ctx.Input(2).Rank() == 0 && lo[0] <= hi[0]; !isUsual {
		return k.general.Compute(ctx)
	}
	out, err := ctx.ForwardOrAllocateOutput(0, x.Shape(), 0)
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, x.Len(), vectorCost, clampJob{k.table, tensor.Flat[float32](out), tensor.Flat[float32](x), lo[0], hi[0]})
}

type clampJob struct {
	table     *simd.Table
	dst, x    []float32
	low, high float32
}

func (j clampJob) Run(_, lo, hi int) { j.table.Clamp(j.dst[lo:hi], j.x[lo:hi], j.low, j.high) }

func clip[T tensor.Real](dst, x, lo, hi []T) {
	for i := range dst {
		dst[i] = max(min(x[i], hi[i]), lo[i])
	}
}

func clipParts[T tensor.Complex](dst, x, lo, hi []T) {
	for i := range dst {
		z := complex128(x[i])
		low := complex128(lo[i])
		high := complex128(hi[i])
		dst[i] = T(complex(max(min(real(z), real(high)), real(low)), max(min(imag(z), imag(high)), imag(low))))
	}
}
