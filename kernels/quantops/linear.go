package quantops

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

type level interface {
	int8 | uint8 | int16 | uint16 | int32
}

func init() {
	registerLinear[int8]()
	registerLinear[uint8]()
	registerLinear[int16]()
	registerLinear[uint16]()
	registerLinear[int32]()
}

func registerLinear[T level]() {
	fallback.RegisterKernel(fused.OpQuantize, newQuantize[T], kernelkit.For[T]())
	fallback.RegisterKernel(fused.OpDequantize, newDequantize[T], kernelkit.For[T]())
}

// loopCost is roughly the nanoseconds that converting one element takes.
const loopCost = 1

// sharing maps the elements of a tensor, seen as [outer, length, inner], to their scales.
type sharing struct {
	length, inner int
	// block is 0 if the scales are a vector.
	block int
}

func newSharing(op fused.Quantization, x, scale, zero *tensor.Tensor) (sharing, error) {
	if zero.Len() != 0 && zero.Len() != scale.Len() {
		return sharing{}, status.Errorf(status.InvalidArgument, "a zero point of shape %s does not suit a scale of shape %s", zero.Shape(), scale.Shape())
	}
	if scale.Len() == 1 {
		return sharing{length: 1, inner: x.Len()}, nil
	}
	axis, err := kernelkit.Axis(op.Axis, x.Rank())
	if err != nil {
		return sharing{}, err
	}
	s := sharing{length: x.Dim(axis), inner: x.Shape()[axis+1:].Len(), block: min(op.BlockSize, max(x.Dim(axis), 1))}
	if s.block == 0 {
		return s, kernelkit.CheckShape(scale, "scale", s.length)
	}
	shape := kernelkit.CopyShape(x.Shape()...)
	shape[axis] = s.blocks()
	return s, kernelkit.CheckShape(scale, "scale", shape...)
}

func (s sharing) blocks() int { return (s.length + s.block - 1) / s.block }

// run returns the scale of the element at a position, and where the run of elements that share it ends.
func (s sharing) run(position int) (scale, end int) {
	line := position / s.inner
	if s.block == 0 {
		return line % s.length, (line + 1) * s.inner
	}
	block := line/s.length*s.blocks() + line%s.length/s.block
	return block*s.inner + position%s.inner, position + 1
}

// conversion is a tensor in both its forms.
type conversion[T level] struct {
	sharing
	floats, scales []float32
	levels, zeros  []T
}

func (c *conversion[T]) zero(scale int) T {
	if len(c.zeros) == 0 {
		return 0
	}
	return c.zeros[scale]
}

// startConversion checks the inputs, and allocates the output.
func startConversion[T level](ctx *fallback.OpKernelContext, op fused.Quantization) (c conversion[T], out *tensor.Tensor, err error) {
	x := ctx.Input(fused.DataInput)
	scale := ctx.Input(fused.StepInput)
	zero := ctx.Input(fused.ZeroPointInput)
	c = conversion[T]{scales: tensor.Flat[float32](scale), zeros: tensor.Flat[T](zero)}
	c.sharing, err = newSharing(op, x, scale, zero)
	if err != nil {
		return c, nil, err
	}
	out, err = ctx.AllocateOutput(0, x.Shape())
	return c, out, err
}

type quantize[T level] struct {
	fused.Quantization
	lowest, highest float64
}

func newQuantize[T level](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.Quantization](c.Attrs())
	if err != nil {
		return nil, err
	}
	dtype := tensor.DTypeOf[T]()
	bits := 8 * dtype.Size()
	if op.Bits > bits {
		return nil, status.Errorf(status.InvalidArgument, "%s has no room for %d bits", dtype, op.Bits)
	}
	if op.Bits > 0 {
		bits = op.Bits
	}
	k := &quantize[T]{Quantization: op}
	if !dtype.IsUnsigned() {
		k.lowest = -math.Ldexp(1, bits-1)
	}
	k.highest = k.lowest + math.Ldexp(1, bits) - 1
	return k, nil
}

func (k *quantize[T]) Compute(ctx *fallback.OpKernelContext) error {
	c, out, err := startConversion[T](ctx, k.Quantization)
	if err != nil {
		return err
	}
	c.floats = tensor.Flat[float32](ctx.Input(fused.DataInput))
	c.levels = tensor.Flat[T](out)
	if len(c.scales) == 1 && k.highest-k.lowest == math.MaxUint8 && out.DType().Size() == 1 {
		return quantizeBytes(ctx, out, c.floats, c.scales[0], byte(c.zero(0)))
	}
	return fallback.Parallel(ctx, out.Len(), loopCost, quantizeJob[T]{c, k.lowest, k.highest})
}

type quantizeJob[T level] struct {
	conversion[T]
	lowest, highest float64
}

func (j quantizeJob[T]) Run(_, lo, hi int) {
	for lo < hi {
		scale, end := j.run(lo)
		end = min(end, hi)
		roundLevels(j.levels[lo:end], j.floats[lo:end], j.scales[scale], float64(j.zero(scale)), j.lowest, j.highest)
		lo = end
	}
}

func roundLevels[T level](dst []T, src []float32, scale float32, zero, lowest, highest float64) {
	for i, x := range src {
		rounded := math.RoundToEven(float64(x/scale)) + zero
		if !(rounded > lowest) {
			rounded = lowest
		}
		dst[i] = T(min(rounded, highest))
	}
}

type dequantize[T level] struct{ fused.Quantization }

func newDequantize[T level](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.Quantization](c.Attrs())
	return &dequantize[T]{op}, err
}

func (k *dequantize[T]) Compute(ctx *fallback.OpKernelContext) error {
	c, out, err := startConversion[T](ctx, k.Quantization)
	if err != nil {
		return err
	}
	c.levels = tensor.Flat[T](ctx.Input(fused.DataInput))
	c.floats = tensor.Flat[float32](out)
	if x := ctx.Input(fused.DataInput); len(c.scales) == 1 && x.DType().Size() == 1 {
		return dequantizeBytes(ctx, c.floats, x, c.scales[0], byte(c.zero(0)))
	}
	return fallback.Parallel(ctx, out.Len(), loopCost, dequantizeJob[T]{c})
}

type dequantizeJob[T level] struct{ conversion[T] }

func (j dequantizeJob[T]) Run(_, lo, hi int) {
	for lo < hi {
		scale, end := j.run(lo)
		zero := int64(j.zero(scale))
		for end = min(end, hi); lo < end; lo++ {
			j.floats[lo] = float32(int64(j.levels[lo])-zero) * j.scales[scale]
		}
	}
}
