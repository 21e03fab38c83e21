package emit

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Const adds a constant, which must never change afterwards.
func (b *Builder) Const(value *tensor.Tensor) Value {
	return b.NamedConst(b.group.name+"/Const", value)
}

// NamedConst is [Builder.Const] with a name.
func (b *Builder) NamedConst(name string, value *tensor.Tensor) Value {
	b.CountNode()
	return b.function.AddConst(name, value).Output(0)
}

// Int adds an int64 scalar.
func (b *Builder) Int(value int) Value { return b.Const(tensor.Scalar(int64(value))) }

// Int32 adds an int32 scalar, as some of TensorFlow's ops want. It saturates.
func (b *Builder) Int32(value int) Value {
	return b.Const(tensor.Scalar(int32(max(math.MinInt32, min(value, math.MaxInt32)))))
}

// Axes returns a constant vector of axes as int32, which the passes look for, and any other as it is.
func (b *Builder) Axes(axes Value) Value {
	known, ok := KnownInts(axes)
	if !ok || slices.ContainsFunc(known, func(axis int) bool { return axis != int(int32(axis)) }) {
		return axes
	}
	return b.Cast(axes, tensor.Int32)
}

// Ints adds an int64 vector.
func (b *Builder) Ints(values ...int) Value { return b.Const(IntVector(values)) }

// IntVector returns an int64 vector.
func IntVector(values []int) *tensor.Tensor {
	elements := make([]int64, len(values))
	for i, value := range values {
		elements[i] = int64(value)
	}
	return tensor.Vector(elements...)
}

// Number adds a scalar of the same dtype as like.
func (b *Builder) Number(like Value, value float64) Value {
	if like.DType() == tensor.Float32 {
		return b.Const(tensor.Scalar(float32(value)))
	}
	return b.Cast(b.Const(tensor.Scalar(value)), like.DType())
}

// Zero adds a scalar that is zero, false or the empty string.
func (b *Builder) Zero(dtype tensor.DType) Value {
	Require(dtype.IsPlain() || dtype == tensor.String, "a tensor is needed, not a sequence or an optional")
	return b.Const(Must(tensor.New(dtype)))
}

// Saturate converts a number of the file, which on a 32-bit platform may not fit.
func Saturate(x int64) int { return int(max(math.MinInt, min(x, math.MaxInt))) }

// KnownInts returns the elements of an int32 or int64 constant.
func KnownInts(x Value) ([]int, bool) {
	constant := x.Constant()
	if constant == nil || constant.DType() != tensor.Int64 && constant.DType() != tensor.Int32 {
		return nil, false
	}
	ints := make([]int, constant.Len())
	for i := range ints {
		if constant.DType() == tensor.Int32 {
			ints[i] = int(tensor.Flat[int32](constant)[i])
		} else {
			ints[i] = Saturate(tensor.Flat[int64](constant)[i])
		}
	}
	return ints, true
}

// KnownNumber returns the element of a constant that has one, if that is a real number or a boolean.
func (b *Builder) KnownNumber(x Value) (float64, bool) {
	if constant := x.Constant(); constant == nil || constant.Len() != 1 || !constant.DType().IsPlain() {
		return 0, false
	}
	wide := b.Cast(x, tensor.Float64).Constant()
	if wide == nil {
		return 0, false
	}
	return tensor.Flat[float64](wide)[0], true
}

// MustInt returns the element of an integer constant. what names it in the error if it is computed in each call.
func MustInt(x Value, what string) int {
	ints, ok := KnownInts(x)
	if !ok {
		Fail(status.Unimplemented, "%s must be a constant", what)
	}
	Require(len(ints) == 1, "%s must hold one value, not %d", what, len(ints))
	return ints[0]
}
