package quantops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	fallback.RegisterKernel(fused.OpDynamicQuantize, fallback.FactoryOf(dynamicQuantize))
}

// vectorCost is roughly the nanoseconds that converting one element takes in a vector.
const vectorCost = 0.15

// byteConversion is a tensor of 8-bit levels with one scale, in both its forms.
type byteConversion struct {
	floats []float32
	levels []byte
	scale  float32
	// zero is 128 higher if the levels are signed.
	zero     uint8
	isSigned bool
}

func newByteConversion(floats []float32, levels *tensor.Tensor, scale float32, zero byte) byteConversion {
	c := byteConversion{floats, levels.Bytes(), scale, zero, levels.DType() == tensor.Int8}
	if c.isSigned {
		c.zero ^= 0x80
	}
	return c
}

func quantizeBytes(ctx *fallback.OpKernelContext, levels *tensor.Tensor, floats []float32, scale float32, zero byte) error {
	return fallback.Parallel(ctx, len(floats), vectorCost, quantizeBytesJob{newByteConversion(floats, levels, scale, zero), integerKernels(ctx.Host())})
}

type quantizeBytesJob struct {
	byteConversion
	kernels *qmatrix.Kernels
}

func (j quantizeBytesJob) Run(_, lo, hi int) {
	levels := j.levels[lo:hi]
	j.kernels.QuantizeAny(levels, j.floats[lo:hi], j.scale, j.zero)
	if j.isSigned {
		qmatrix.Flip(levels, levels)
	}
}

func dequantizeBytes(ctx *fallback.OpKernelContext, floats []float32, levels *tensor.Tensor, scale float32, zero byte) error {
	return fallback.Parallel(ctx, len(floats), vectorCost, dequantizeBytesJob{newByteConversion(floats, levels, scale, zero), simd.For(ctx.Host().ISA())})
}

type dequantizeBytesJob struct {
	byteConversion
	vectors *simd.Table
}

func (j dequantizeBytesJob) Run(_, lo, hi int) {
	const cachedFloats = 4096
	for ; lo < hi; lo += cachedFloats {
		floats := j.floats[lo:min(lo+cachedFloats, hi)]
		levels := j.levels[lo:][:len(floats)]
		if j.isSigned {
			for i, level := range levels {
				floats[i] = float32(level ^ 0x80)
			}
		} else {
			j.vectors.Uint8ToFloat(floats, levels)
		}
		j.vectors.Sub.VectorScalar(floats, floats, float32(j.zero))
		j.vectors.Mul.VectorScalar(floats, floats, j.scale)
	}
}

// rangeOverNaN returns the bounds of 0 and of the floats that are not NaN.
func rangeOverNaN(k *qmatrix.Kernels, floats []float32) qmatrix.Range {
	if whole := k.RangeOf(floats); whole.High >= 0 {
		return whole
	}
	var whole qmatrix.Range
	for _, x := range floats {
		if !math.IsNaN(float64(x)) {
			whole = whole.Union(qmatrix.Range{Low: x, High: x})
		}
	}
	return whole
}

func dynamicQuantize(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(fused.DataInput)
	floats := tensor.Flat[float32](x)
	k := integerKernels(ctx.Host())
	whole := rangeOverNaN(k, floats)
	scale := float32(1)
	if whole.High > whole.Low {
		scale = (whole.High - whole.Low) / math.MaxUint8
	}
	var zero [1]uint8
	k.QuantizeAny(zero[:], []float32{-whole.Low}, scale, 0)
	levels, err := ctx.AllocateOutput(0, x.Shape())
	if err != nil {
		return err
	}
	return cmp.Or(quantizeBytes(ctx, levels, floats, scale, zero[0]), kernelkit.SetScalar(ctx, 1, scale), kernelkit.SetScalar(ctx, 2, zero[0]))
}
