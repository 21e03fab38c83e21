package mathops

import (
	"math"
	"math/cmplx"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/reduce"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	declareReduction := func(ops string, shape opmeta.ShapeFunc, element string, attrs ...string) {
		declare(ops, func(op *opmeta.Builder) *opmeta.Builder {
			return op.Input("input: "+element, "reduction_indices: Tidx").Output("output: " + element).
				Attr("keep_dims: bool = false").Attr(attrs...).Attr(indexAttr).Shape(shape)
		})
	}
	declareReduction("Sum Mean EuclideanNorm", reducedShape, "T", "T: numbertype")
	declareReduction("Prod", productShape, "T", "T: numbertype")
	declareReduction("Max Min", reducedShape, "T", typeAttr(realTypes, quantizedTypes))
	declareReduction("All Any", reducedShape, "bool")

	registerFloatReductions[float32]()
	registerFloatReductions[float64]()
	registerIntegerReductions[int8, int64]()
	registerIntegerReductions[int16, int64]()
	registerIntegerReductions[int32, int64]()
	registerIntegerReductions[int64, int64]()
	registerIntegerReductions[uint8, uint64]()
	registerIntegerReductions[uint16, uint64]()
	registerIntegerReductions[uint32, uint64]()
	registerIntegerReductions[uint64, uint64]()
	registerComplexReductions[complex64]()
	registerComplexReductions[complex128]()
	fallback.RegisterKernel("All", newPlainReduction(newAll))
	fallback.RegisterKernel("Any", newPlainReduction(newAny))
}

func reducedShape(c *opmeta.ShapeContext) opmeta.Fact {
	x := c.Input(0)
	axes, areKnown := c.Input(1).Ints()
	isReduced, areValid := opmeta.Axes(axes, x.Rank())
	if !areKnown || !areValid {
		return opmeta.Fact{}
	}
	reduced := opmeta.Shaped()
	for i, size := range x.Dims {
		if !isReduced[i] {
			reduced.Dims = append(reduced.Dims, size)
		} else if c.BoolAttr("keep_dims") {
			reduced.Dims = append(reduced.Dims, opmeta.Known(1))
		}
	}
	return reduced
}

// productShape follows the product of some sizes.
func productShape(c *opmeta.ShapeContext) opmeta.Fact {
	reduced := reducedShape(c)
	if factors := c.Input(0).Values; reduced.Ranked && factors != nil && len(c.Input(1).Values) == 1 {
		reduced.Values = []opmeta.Dim{c.Product(factors...)}
	}
	return reduced
}

func registerNumberReductions[T tensor.Number](square, root func(dst, x []T)) {
	register[T]("Sum", newPlainReduction(newSum[T]))
	register[T]("Prod", newPlainReduction(newProduct[T]))
	register[T]("EuclideanNorm", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newReduction(c, &reduction[T, T]{
			reducer: newSum[T](c),
			prepare: newUnary(c, "Square", loopCost, square).loop,
			finish:  func(dst, sums []T, _ int) { root(dst, sums) },
		})
	})
}

func registerRealReductions[T tensor.Real]() {
	registerNumberReductions(square[T], squareRoot[T])
	register[T]("Max", newPlainReduction(newMaximum[T]))
	register[T]("Min", newPlainReduction(newMinimum[T]))
}

func registerFloatReductions[T tensor.Float]() {
	registerRealReductions[T]()
	register[T]("Mean", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		divider := newBinary(c, "RealDiv", divisionCost, divide[T])
		finish := divideByCount[T, T]
		if divider.VectorScalar != nil {
			finish = func(dst, sums []T, count int) { divider.VectorScalar(dst, sums, T(count)) }
		}
		return newReduction(c, &reduction[T, T]{reducer: newSum[T](c), finish: finish})
	})
}

// registerIntegerReductions takes a wider type W, in which the sum for a mean does not overflow.
func registerIntegerReductions[T, W tensor.Integer]() {
	registerRealReductions[T]()
	register[T]("Mean", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newReduction(c, &reduction[T, W]{
			reducer: newSum[W](c),
			prepare: convert[T, W],
			finish:  func(dst []T, sums []W, count int) { divideByCount(dst, sums, max(count, 1)) },
		})
	})
}

func registerComplexReductions[T tensor.Complex]() {
	registerNumberReductions(squaredMagnitude[T], eachComplex[T](cmplx.Sqrt))
	register[T]("Mean", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newReduction(c, &reduction[T, T]{reducer: newSum[T](c), finish: func(dst, sums []T, count int) {
			for i, sum := range sums {
				dst[i] = sum / T(complex(float64(count), 0))
			}
		}})
	})
}

// reduction folds a tensor of T in accumulators of type A.
type reduction[T, A reduce.Element] struct {
	reducer *reduce.Reducer[A]
	// prepare, if set, maps the elements first. Without it A must be T.
	prepare func(dst []A, x []T)
	// finish, if set, maps each fold of count elements to the result. Without it A must be T.
	finish   func(dst []T, folds []A, count int)
	keepDims bool
}

func newReduction[T, A reduce.Element](c *fallback.OpKernelConstruction, k *reduction[T, A]) (fallback.OpKernel, error) {
	return k, c.GetAttr("keep_dims", &k.keepDims)
}

func newPlainReduction[T reduce.Element](newReducer func(*fallback.OpKernelConstruction) *reduce.Reducer[T]) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newReduction(c, &reduction[T, T]{reducer: newReducer(c)})
	}
}

func (k *reduction[T, A]) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	axes, err := reduce.ParseAxes(ctx.Input(1), input.Rank())
	if err != nil {
		return err
	}
	shape := axes.AppendShape(kernelkit.CopyShape(), input.Shape(), k.keepDims)
	if k.prepare == nil && input.Len() > 0 && shape.Len() == input.Len() {
		return ctx.SetOutputView(0, input, 0, shape)
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil || out.Len() == 0 {
		return err
	}
	src, folds, err := k.operands(ctx, input, out)
	if err != nil {
		return err
	}
	err = k.reducer.Reduce(ctx, folds, src, input.Shape(), axes)
	if err == nil && k.finish != nil {
		k.finish(tensor.Flat[T](out), folds, input.Len()/out.Len())
	}
	return err
}

// operands returns what the reducer reads and writes.
func (k *reduction[T, A]) operands(ctx *fallback.OpKernelContext, input, out *tensor.Tensor) (src, folds []A, err error) {
	if k.prepare == nil {
		return tensor.Flat[A](input), tensor.Flat[A](out), nil
	}
	if src, err = fallback.Scratch[A](ctx, input.Len()); err != nil {
		return nil, nil, err
	}
	if folds, err = fallback.Scratch[A](ctx, out.Len()); err != nil {
		return nil, nil, err
	}
	return src, folds, fallback.Parallel(ctx, len(src), k.reducer.Cost, unaryJob[T, A]{k.prepare, src, tensor.Flat[T](input)})
}

func divideByCount[T, A tensor.Real](dst []T, sums []A, count int) {
	for i, sum := range sums {
		dst[i] = T(sum / A(count))
	}
}

func squareRoot[T tensor.Real](dst, x []T) {
	for i, v := range x {
		dst[i] = T(math.Sqrt(float64(v)))
	}
}

// splitAt sees a shape as [outer, length, inner] around the axis that the scalar tensor axisInput names.
func splitAt(shape tensor.Shape, axisInput *tensor.Tensor) (axis, length, inner int, err error) {
	if axis, err = kernelkit.Int(axisInput, "axis"); err != nil {
		return 0, 0, 0, err
	}
	if axis, err = kernelkit.Axis(axis, len(shape)); err != nil {
		return 0, 0, 0, err
	}
	return axis, shape[axis], shape[axis+1:].Len(), nil
}
