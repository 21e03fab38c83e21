package mathops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// infallible is the traits of an elementwise op that refuses no value.
const infallible = opmeta.Elementwise | opmeta.Infallible

// declareUnary declares ops from x to y, both of one of the types.
func declareUnary(ops string, types ...string) {
	declare(ops, func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("x: T").Output("y: T").Attr(typeAttr(types...)).Traits(infallible)
	})
}

// binarySignature is that of an op from x and y to z, all of one of the types.
func binarySignature(op *opmeta.Builder, types ...string) *opmeta.Builder {
	return op.Input("x: T", "y: T").Output("z: T").Attr(typeAttr(types...)).Elementwise()
}

func declareBinary(ops string, types ...string) {
	declare(ops, func(op *opmeta.Builder) *opmeta.Builder { return binarySignature(op, types...) })
}

func declareCommutative(ops string, types ...string) {
	declare(ops, func(op *opmeta.Builder) *opmeta.Builder {
		return binarySignature(op, types...).Commutative().Traits(infallible)
	})
}

// unary is the kernel of a function of one element. Its loop must allow dst to be x.
type unary[T, R any] struct {
	loop func(dst []R, x []T)
	cost float64
}

func (k *unary[T, R]) Compute(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(0)
	out, err := ctx.ForwardOrAllocateOutput(0, x.Shape(), 0)
	if err != nil {
		return err
	}
	if ctx.Host().IsOneChunk(x.Len(), k.cost) {
		k.loop(tensor.Flat[R](out), tensor.Flat[T](x))
		return nil
	}
	return fallback.Parallel(ctx, x.Len(), k.cost, unaryJob[T, R]{k.loop, tensor.Flat[R](out), tensor.Flat[T](x)})
}

type unaryJob[T, R any] struct {
	loop func(dst []R, x []T)
	dst  []R
	x    []T
}

func (j unaryJob[T, R]) Run(_, lo, hi int) { j.loop(j.dst[lo:hi], j.x[lo:hi]) }

// newUnary returns the kernel of an op: its vectorised form if T is float32 and there is one, or else loop.
func newUnary[T, R any](c *fallback.OpKernelConstruction, op string, cost float64, loop func(dst []R, x []T)) *unary[T, R] {
	kernel := &unary[T, R]{unaryReadingZero(op, loop), cost}
	if single, ok := any(kernel).(*unary[float32, float32]); ok {
		if fast := vectorizedUnary(kernelkit.Table(c), op); fast.loop != nil {
			*single = preferShort(fast, single.loop)
		}
	}
	return kernel
}

// preferShort makes a kernel of exact arithmetic leave a few elements to the plain loop.
func preferShort(fast unary[float32, float32], plain func(dst, x []float32)) unary[float32, float32] {
	if vectorized := fast.loop; fast.cost <= vectorCost {
		fast.loop = func(dst, x []float32) {
			if len(x) <= broadcast.ShortLen {
				plain(dst, x)
			} else {
				vectorized(dst, x)
			}
		}
	}
	return fast
}

// newBinary is [newUnary] for two operands.
func newBinary[T, R any](c *fallback.OpKernelConstruction, op string, cost float64, loop func(dst []R, x, y []T)) *broadcast.Binary[T, R] {
	kernel := &broadcast.Binary[T, R]{Vectors: binaryReadingZero(op, loop), Cost: cost}
	if single, ok := any(kernel).(*broadcast.Binary[float32, float32]); ok {
		if fast := vectorizedBinary(kernelkit.Table(c), op); fast.Vectors != nil {
			if fast.Cost <= vectorCost { // both loops round alike
				fast.Short = single.Vectors
			}
			*single = fast
		}
	}
	return kernel
}

func registerUnary[T, R any](op string, cost float64, loop func(dst []R, x []T)) {
	register[T](op, func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newUnary(c, op, cost, loop), nil
	})
}

func registerBinary[T, R any](op string, cost float64, loop func(dst []R, x, y []T)) {
	register[T](op, func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newBinary(c, op, cost, loop), nil
	})
}

// eachReal makes a loop of a function that is too large to inline, so that calling it through a variable
// costs nothing more. Computing in float64 makes the float32 result accurate.
func eachReal[T tensor.Float](f func(float64) float64) func(dst, x []T) {
	return func(dst, x []T) {
		for i, v := range x {
			dst[i] = T(f(float64(v)))
		}
	}
}

// eachRealPair is [eachReal] for two operands.
func eachRealPair[T tensor.Float](f func(x, y float64) float64) func(dst, x, y []T) {
	return func(dst, x, y []T) {
		for i := range dst {
			dst[i] = T(f(float64(x[i]), float64(y[i])))
		}
	}
}

// eachComplex is [eachReal] for complex numbers.
func eachComplex[T tensor.Complex](f func(complex128) complex128) func(dst, x []T) {
	return func(dst, x []T) {
		for i, v := range x {
			dst[i] = T(f(complex128(v)))
		}
	}
}

// eachComplexPair is [eachComplex] for two operands.
func eachComplexPair[T tensor.Complex](f func(x, y complex128) complex128) func(dst, x, y []T) {
	return func(dst, x, y []T) {
		for i := range dst {
			dst[i] = T(f(complex128(x[i]), complex128(y[i])))
		}
	}
}
