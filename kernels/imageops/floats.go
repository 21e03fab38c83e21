package imageops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

// readFloats returns n elements of a real tensor, from offset on, as float32. They are the tensor's own
// if it is float32, and are otherwise converted into buffer.
func readFloats(table *simd.Table, buffer []float32, t *tensor.Tensor, offset, n int) []float32 {
	if t.DType() == tensor.Float32 {
		return tensor.Flat[float32](t)[offset : offset+n]
	}
	buffer = buffer[:n]
	switch end := offset + n; t.DType() {
	case tensor.Uint8:
		table.Uint8ToFloat(buffer, tensor.Flat[uint8](t)[offset:end])
	case tensor.Int32:
		table.Int32ToFloat(buffer, tensor.Flat[int32](t)[offset:end])
	case tensor.Float16:
		table.HalfToFloat(buffer, tensor.Flat[uint16](t)[offset:end])
	case tensor.BFloat16:
		table.BFloat16ToFloat(buffer, tensor.Flat[uint16](t)[offset:end])
	case tensor.Int8:
		toFloats(buffer, tensor.Flat[int8](t)[offset:end])
	case tensor.Int16:
		toFloats(buffer, tensor.Flat[int16](t)[offset:end])
	case tensor.Uint16:
		toFloats(buffer, tensor.Flat[uint16](t)[offset:end])
	case tensor.Int64:
		toFloats(buffer, tensor.Flat[int64](t)[offset:end])
	default:
		toFloats(buffer, tensor.Flat[float64](t)[offset:end])
	}
	return buffer
}

func toFloats[T tensor.Real](dst []float32, src []T) {
	for i, x := range src {
		dst[i] = float32(x)
	}
}

// allFloats is [readFloats] for a whole tensor, with the call's scratch memory as the buffer.
func allFloats(ctx *fallback.OpKernelContext, table *simd.Table, t *tensor.Tensor) (values []float32, err error) {
	if t.DType() != tensor.Float32 {
		if values, err = fallback.Scratch[float32](ctx, t.Len()); err != nil {
			return nil, err
		}
	}
	return readFloats(table, values, t, 0, t.Len()), nil
}

// floatScalar reads a scalar that is float32 or float16. name is the argument's, for the error.
func floatScalar(t *tensor.Tensor, name string) (float32, error) {
	if t.DType() == tensor.Float16 {
		half, err := kernelkit.Scalar[tensor.F16](t, name)
		return half.Float32(), err
	}
	return kernelkit.Scalar[float32](t, name)
}

func floor(x float32) float32 { return float32(math.Floor(float64(x))) }
func ceil(x float32) float32  { return float32(math.Ceil(float64(x))) }
func round(x float32) float32 { return float32(math.Round(float64(x))) }

// mulAdd is a*b + c with the product left unrounded, as TensorFlow's build computes the position of a sample.
// The last bit decides which pixel is nearest, and whether a sample on the edge is inside.
func mulAdd(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }

func abs[T tensor.Float](x T) T { return T(math.Abs(float64(x))) }

func clamp[T cmp.Ordered](x, lo, hi T) T { return min(max(x, lo), hi) }

func isFinite(x float32) bool { return abs(x) <= math.MaxFloat32 }
