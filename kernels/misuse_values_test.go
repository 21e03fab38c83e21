package kernels_test

import (
	"maps"
	"math"
	"slices"

	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

func (m *misuser) integer(old int64) int64 {
	if m.random.IntN(3) == 0 {
		return pick[int64](m.random, 1000, 1<<16, 1<<30, math.MaxInt32, math.MinInt32, 1<<32, 1<<40, 1<<62, math.MaxInt64, math.MinInt64)
	}
	return pick(m.random, 0, 0, 1, 2, -1, -2, old-1, old+1, -old, 2*old, 9)
}

func (m *misuser) float() float64 {
	return pick(m.random, 0, 0.5, 1, -1, 1e-30, 1e9, -1e9, 1e30, math.Inf(1), math.Inf(-1), math.NaN())
}

func (m *misuser) text(old string) string {
	if old == "" || m.random.IntN(4) == 0 {
		return pick(m.random, "", "a", "b", "-1", "1e999", "(", "%s{}", "\xff\xfe", "é,\"", "\x0a\xff\xff\xff\xff\x0f")
	}
	at := m.random.IntN(len(old))
	return old[:at] + pick(m.random, "", old, old[at+1:], pick(m.random, "\x00", "\x7f", "\xff", ".", "a")+old[at+1:])
}

func (m *misuser) dtype() tensor.DType {
	return pick(m.random, slices.Concat(kernelkit.Values, []tensor.DType{tensor.Resource, tensor.Variant})...)
}

// vast is a size that a tensor can have only beside a 0, and that no loop gets through.
const vast = min(math.MaxInt, 1<<40)

func (m *misuser) size(old int) int {
	return pick(m.random, 0, 0, 1, 2, max(old-1, 0), old+1, 17, vast)
}

func (m *misuser) spoilShape(shape []int) []int {
	shape = slices.Clone(shape)
	if len(shape) == 0 {
		return slices.Repeat([]int{m.size(1)}, pick(m.random, 1, 1, 2))
	}
	axis := m.random.IntN(len(shape))
	switch m.random.IntN(9) {
	case 0:
		return nil
	case 1:
		return slices.Delete(shape, axis, axis+1)
	case 2:
		return slices.Insert(shape, axis, m.size(1))
	case 3:
		return append(slices.Repeat([]int{1}, kernelkit.StackRank), shape...)
	case 4:
		shape[m.random.IntN(len(shape))] = vast
		shape[axis] = 0
	default:
		shape[axis] = m.size(shape[axis])
	}
	return shape
}

// spoilTensor returns a copy with another shape, another dtype or one wrong element.
func (m *misuser) spoilTensor(t *tensor.Tensor) *tensor.Tensor {
	switch choice := m.random.IntN(20); {
	case choice == 0:
		return m.tensorOf(m.dtype(), t.Shape())
	case choice < 10 || t.Len() == 0:
		return reshaped(t, m.spoilShape(t.Shape()))
	case isHandle(t.DType()):
		return m.tensorOf(t.DType(), nil)
	}
	t = t.Clone()
	switch i := m.random.IntN(t.Len()); t.DType() {
	case tensor.Int32:
		tensor.Flat[int32](t)[i] = int32(m.integer(int64(tensor.Flat[int32](t)[i])))
	case tensor.Int64:
		tensor.Flat[int64](t)[i] = m.integer(tensor.Flat[int64](t)[i])
	case tensor.Float32:
		tensor.Flat[float32](t)[i] = float32(m.float())
	case tensor.Float64:
		tensor.Flat[float64](t)[i] = m.float()
	case tensor.String:
		tensor.Flat[string](t)[i] = m.text(tensor.Flat[string](t)[i])
	case tensor.Bool:
		tensor.Flat[bool](t)[i] = !tensor.Flat[bool](t)[i]
	default:
		size := t.DType().Size()
		copy(t.Bytes()[i*size:], slices.Repeat([]byte{pick[byte](m.random, 0, 0x7f, 0x80, 0xff)}, size))
	}
	return t
}

// reshaped repeats the elements of t to fill a shape. It returns t if that would be large or impossible.
func reshaped(t *tensor.Tensor, shape tensor.Shape) *tensor.Tensor {
	const mostElements = 1 << 14
	if n, err := shape.CheckedLen(); err != nil || n > mostElements {
		return t
	}
	return tiled(t, shape)
}

func tiled(t *tensor.Tensor, shape tensor.Shape) *tensor.Tensor {
	result, err := tensor.New(t.DType(), shape...)
	if err != nil {
		return t
	}
	for i := 0; t.Len() > 0 && i < result.Len(); i += t.Len() {
		tensor.Copy(result, i, t, 0, min(t.Len(), result.Len()-i))
	}
	return result
}

// tensorOf returns zeros, ones, or one of the handles that kernels have made.
func (m *misuser) tensorOf(dtype tensor.DType, shape tensor.Shape) *tensor.Tensor {
	if dtype.Size() == 0 {
		dtype = tensor.Float32
	}
	kinds := slices.DeleteFunc(slices.Sorted(maps.Keys(m.handles)), func(kind string) bool { return m.handles[kind][0].DType() != dtype })
	switch {
	case len(kinds) > 0:
		return pick(m.random, m.handles[pick(m.random, kinds...)]...)
	case dtype.IsPlain() && kernelkit.One(dtype) != nil && m.random.IntN(2) == 0:
		return reshaped(kernelkit.One(dtype), shape)
	default:
		zero, _ := tensor.New(dtype) // A tensor can hold any dtype that has a size.
		return reshaped(zero, shape)
	}
}
