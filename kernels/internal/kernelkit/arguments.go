package kernelkit

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Table returns the inner loops for the host's instruction set.
func Table(c *fallback.OpKernelConstruction) *simd.Table { return simd.For(c.Host().ISA()) }

// AppendInts appends the elements of an integer tensor to dst, which is usually a slice of a local array.
// Values that an int cannot hold saturate. It panics on another dtype.
func AppendInts(dst []int, t *tensor.Tensor) []int {
	switch t.DType() {
	case tensor.Int32:
		return appendInts(dst, tensor.Flat[int32](t))
	case tensor.Int64:
		return appendInts(dst, tensor.Flat[int64](t))
	case tensor.Int16:
		return appendInts(dst, tensor.Flat[int16](t))
	case tensor.Int8:
		return appendInts(dst, tensor.Flat[int8](t))
	case tensor.Uint8:
		return appendInts(dst, tensor.Flat[uint8](t))
	case tensor.Uint16:
		return appendInts(dst, tensor.Flat[uint16](t))
	case tensor.Uint32:
		return appendInts(dst, tensor.Flat[uint32](t))
	case tensor.Uint64:
		return appendInts(dst, tensor.Flat[uint64](t))
	default:
		panic("kernelkit: " + t.DType().String() + " is not an integer type")
	}
}

func appendInts[T tensor.Integer](dst []int, values []T) []int {
	for _, v := range values {
		switch n := int(v); {
		case T(n) == v && n < 0 == (v < 0):
			dst = append(dst, n)
		case v < 0:
			dst = append(dst, math.MinInt)
		default:
			dst = append(dst, math.MaxInt)
		}
	}
	return dst
}

// ScratchInts returns the elements of an integer tensor of any size in the call's scratch memory.
func ScratchInts(ctx *fallback.OpKernelContext, t *tensor.Tensor) ([]int, error) {
	ints, err := fallback.Scratch[int](ctx, t.Len())
	if err != nil {
		return nil, err
	}
	return AppendInts(ints[:0], t), nil
}

// Int reads an integer tensor that must be a scalar. name is the argument's, for the error.
func Int(t *tensor.Tensor, name string) (int, error) {
	if err := CheckRank(t, name, 0); err != nil {
		return 0, err
	}
	var value [1]int
	return AppendInts(value[:0], t)[0], nil
}

// Scalar reads a tensor that must be a scalar. name is the argument's, for the error.
func Scalar[T any](t *tensor.Tensor, name string) (value T, err error) {
	if err = CheckRank(t, name, 0); err == nil {
		value = tensor.Flat[T](t)[0]
	}
	return value, err
}

// CheckRank fails with InvalidArgument unless t has that many dimensions.
func CheckRank(t *tensor.Tensor, name string, rank int) error {
	if t.Rank() != rank {
		return status.Errorf(status.InvalidArgument, "%s must have rank %d, got shape %s", name, rank, t.Shape())
	}
	return nil
}

// CheckMinRank fails with InvalidArgument unless t has at least that many dimensions.
func CheckMinRank(t *tensor.Tensor, name string, rank int) error {
	if t.Rank() < rank {
		return status.Errorf(status.InvalidArgument, "%s must have rank %d or more, got shape %s", name, rank, t.Shape())
	}
	return nil
}

// CheckShape fails with InvalidArgument unless t has exactly these dimensions.
func CheckShape(t *tensor.Tensor, name string, dims ...int) error {
	if !t.Shape().Equal(dims) {
		return status.Errorf(status.InvalidArgument, "%s must have shape %s, got %s", name, tensor.Shape(dims).String(), t.Shape())
	}
	return nil
}

// Axis turns an axis that may count from the end into one from 0 up to rank.
func Axis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, status.Errorf(status.InvalidArgument, "axis %d is outside [%d, %d)", axis, -rank, rank)
	}
	if axis < 0 {
		axis += rank
	}
	return axis, nil
}

// Output allocates output i, and returns its elements.
func Output[T any](ctx *fallback.OpKernelContext, i int, shape ...int) ([]T, error) {
	t, err := ctx.AllocateOutput(i, shape)
	if err != nil {
		return nil, err
	}
	return tensor.Flat[T](t), nil
}

// SetScalar makes output i a scalar that holds value.
func SetScalar[T any](ctx *fallback.OpKernelContext, i int, value T) error {
	out, err := Output[T](ctx, i)
	if err == nil {
		out[0] = value
	}
	return err
}

// SetInts makes output i, which is int32 or int64, hold values in the given shape.
func SetInts(ctx *fallback.OpKernelContext, i int, values []int, shape ...int) error {
	t, err := ctx.AllocateOutput(i, shape)
	if err != nil {
		return err
	}
	if t.DType() == tensor.Int64 {
		out := tensor.Flat[int64](t)
		for j, v := range values {
			out[j] = int64(v)
		}
		return nil
	}
	out := tensor.Flat[int32](t)
	for j, v := range values {
		out[j] = int32(v)
		if int(out[j]) != v {
			return status.Errorf(status.InvalidArgument, "%d does not fit in output %d, which is int32", v, i)
		}
	}
	return nil
}
