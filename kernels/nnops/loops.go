package nnops

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

// poolLoops is the part of [simd.Table] that pooling needs, for any element type.
type poolLoops[T tensor.Real] struct {
	maxTaps   func(dst, src []T, taps []int, channels, step int, floor T)
	sumTaps   func(dst, src []T, taps []int, channels, step int, scale T)
	transpose func(dst, src []T, rows, cols, dstStride, srcStride int)
}

func newPoolLoops[T tensor.Real](table *simd.Table) *poolLoops[T] {
	if loops, ok := any(&poolLoops[float32]{table.MaxTaps, table.SumTaps, table.Transpose}).(*poolLoops[T]); ok {
		return loops
	}
	return &poolLoops[T]{maxTaps[T], sumTaps[T], transpose[T]}
}

func maxTaps[T tensor.Real](dst, src []T, taps []int, channels, step int, floor T) {
	fill(dst, floor)
	for origin := 0; len(dst) > 0; origin, dst = origin+step, dst[channels:] {
		for _, tap := range taps {
			for c, x := range src[origin+tap:][:channels] {
				if x == x { //nolint:gocritic // It passes over NaN.
					dst[c] = max(dst[c], x)
				}
			}
		}
	}
}

func sumTaps[T tensor.Real](dst, src []T, taps []int, channels, step int, scale T) {
	clear(dst)
	for origin := 0; len(dst) > 0; origin, dst = origin+step, dst[channels:] {
		for _, tap := range taps {
			for c, x := range src[origin+tap:][:channels] {
				dst[c] += x * scale
			}
		}
	}
}

func transpose[T any](dst, src []T, rows, cols, dstStride, srcStride int) {
	for r := range rows {
		for c, x := range src[r*srcStride:][:cols] {
			dst[c*dstStride+r] = x
		}
	}
}

// floatLoops is the part of [simd.Table] that the kernels for both float32 and float64 need.
type floatLoops[T tensor.Float] struct {
	// table is nil for float64.
	table *simd.Table

	largest, smallest, sum func(x []T) T
	dot                    func(a, b []T) T
	exp                    func(dst, src []T)
	affine                 func(dst, src []T, scale, shift T)
	scaleShift             func(dst, src, scale, shift []T)
	softmax                func(dst, src []T, rows, cols, stride int, scale T)
}

func newFloatLoops[T tensor.Float](table *simd.Table) *floatLoops[T] {
	if loops, ok := any(&doubleLoops).(*floatLoops[T]); ok {
		return loops
	}
	return any(&floatLoops[float32]{
		table: table, largest: table.ReduceMax.All, smallest: table.ReduceMin.All, sum: table.ReduceSum.All, dot: table.Dot,
		exp: table.Exp, affine: table.Affine, scaleShift: table.ScaleShift, softmax: table.Softmax,
	}).(*floatLoops[T])
}

// withLoops returns the factory of a kernel that needs only the loops.
func withLoops[T tensor.Float](compute func(*fallback.OpKernelContext, *floatLoops[T]) error) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		loops := newFloatLoops[T](kernelkit.Table(c))
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(ctx, loops) }), nil
	}
}

var doubleLoops = floatLoops[float64]{
	largest: slices.Max[[]float64], smallest: slices.Min[[]float64], sum: sumDoubles,
	exp: expDoubles, affine: affineDoubles,
	dot: func(a, b []float64) (sum float64) {
		for i, x := range a {
			sum += x * b[i]
		}
		return sum
	},
	scaleShift: func(dst, src, scale, shift []float64) {
		for row := 0; row < len(dst); row += len(scale) {
			for c, s := range scale {
				dst[row+c] = src[row+c]*s + shift[c]
			}
		}
	},
	softmax: func(dst, src []float64, rows, cols, stride int, scale float64) {
		for r := range rows {
			out, in := dst[r*stride:][:cols], src[r*stride:][:cols]
			affineDoubles(out, in, scale, -scale*slices.Max(in))
			expDoubles(out, out)
			affineDoubles(out, out, 1/sumDoubles(out), 0)
		}
	},
}

func sumDoubles(x []float64) (sum float64) {
	for _, v := range x {
		sum += v
	}
	return sum
}

func expDoubles(dst, src []float64) {
	for i := range dst {
		dst[i] = math.Exp(src[i])
	}
}

func affineDoubles(dst, src []float64, scale, shift float64) {
	for i := range dst {
		dst[i] = src[i]*scale + shift
	}
}
