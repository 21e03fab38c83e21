package mathops

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	comparison := func(op *opmeta.Builder) *opmeta.Builder { return op.Input("x: T", "y: T").Output("z: bool") }
	declare("Less LessEqual Greater GreaterEqual", func(op *opmeta.Builder) *opmeta.Builder {
		return comparison(op).Attr("T: realnumbertype").Traits(infallible)
	})
	declare("Equal NotEqual", func(op *opmeta.Builder) *opmeta.Builder {
		return comparison(op).Attr("T: type", "incompatible_shape_error: bool = true").Commutative().Shape(equalityShape)
	})
	opmeta.Register(comparison(opmeta.Op("ApproximateEqual")).Attr("T: numbertype", "tolerance: float = 0.00001").Commutative().
		SameShapeAs(0))
	declare("IsNan IsInf IsFinite", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("x: T").Output("y: bool").Attr(typeAttr(floatTypes)).Traits(infallible)
	})

	registerFloatComparisons[float32]()
	registerFloatComparisons[float64]()
	registerOrder[int8]()
	registerOrder[int16]()
	registerOrder[int32]()
	registerOrder[int64]()
	registerOrder[uint8]()
	registerOrder[uint16]()
	registerOrder[uint32]()
	registerOrder[uint64]()
	registerEquality[complex64]()
	registerEquality[complex128]()
	registerEquality[bool]()
	registerEquality[string]()
}

func equalityShape(c *opmeta.ShapeContext) opmeta.Fact {
	if !c.BoolAttr("incompatible_shape_error") {
		return opmeta.Fact{} // Shapes that do not broadcast give a scalar.
	}
	return c.BroadcastInputs()
}

func registerEquality[T comparable]() {
	register[T]("Equal", newEquality("Equal", equal[T], false))
	register[T]("NotEqual", newEquality("NotEqual", notEqual[T], true))
}

func registerOrder[T tensor.Real]() {
	registerEquality[T]()
	for op, loop := range map[string]func(dst []bool, x, y []T){
		"Less": less[T], "Greater": func(dst []bool, x, y []T) { less(dst, y, x) },
		"LessEqual": lessEqual[T], "GreaterEqual": func(dst []bool, x, y []T) { lessEqual(dst, y, x) },
	} {
		register[T](op, func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			return newComparison(c, op, loop), nil
		})
	}
}

// newComparison prefers the op's vector routine to its plain loop.
func newComparison[T any](c *fallback.OpKernelConstruction, op string, loop func(dst []bool, x, y []T)) *broadcast.Binary[T, bool] {
	kernel := &broadcast.Binary[T, bool]{Vectors: binaryReadingZero(op, loop), Cost: loopCost}
	if floats, ok := any(kernel).(*broadcast.Binary[float32, bool]); ok {
		table := kernelkit.Table(c)
		floats.Vectors = vectorizedComparison(table, op)
		floats.Cost = costOn(table, vectorCost)
	}
	return kernel
}

func registerFloatComparisons[T tensor.Float]() {
	registerOrder[T]()
	register[T]("ApproximateEqual", newApproximateEqual[T])
	registerUnary("IsNan", loopCost, func(dst []bool, x []T) { notEqual(dst, x, x) })
	registerUnary("IsInf", loopCost, isInfinite[T])
	registerUnary("IsFinite", loopCost, isFinite[T])
}

// newEquality takes the answer to give, where the node asks for one, for shapes that do not broadcast.
func newEquality[T comparable](op string, loop func(dst []bool, x, y []T), whenIncompatible bool) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		kernel := newComparison(c, op, loop)
		var isStrict bool
		if err := c.GetAttr("incompatible_shape_error", &isStrict); err != nil || isStrict {
			return kernel, err
		}
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
			if !broadcast.Compatible(ctx.Input(0).Shape(), ctx.Input(1).Shape()) {
				return kernelkit.SetScalar(ctx, 0, whenIncompatible)
			}
			return kernel.Compute(ctx)
		}), nil
	}
}

func newApproximateEqual[T tensor.Float](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var tolerance float32
	err := c.GetAttr("tolerance", &tolerance)
	return sameShapes{&broadcast.Binary[T, bool]{Cost: loopCost, Vectors: func(dst []bool, x, y []T) {
		for i := range dst {
			dst[i] = math.Abs(float64(x[i]-y[i])) < float64(tolerance)
		}
	}}}, err
}

// sameShapes keeps a kernel from broadcasting.
type sameShapes struct{ kernel fallback.OpKernel }

func (k sameShapes) Compute(ctx *fallback.OpKernelContext) error {
	if err := ctx.ValidateInputsAreSameShape(); err != nil {
		return err
	}
	return k.kernel.Compute(ctx)
}

func equal[T comparable](dst []bool, x, y []T) {
	x, y = x[:len(dst)], y[:len(dst)]
	for i := range dst {
		dst[i] = x[i] == y[i]
	}
}

func notEqual[T comparable](dst []bool, x, y []T) {
	x, y = x[:len(dst)], y[:len(dst)]
	for i := range dst {
		dst[i] = x[i] != y[i]
	}
}

func less[T tensor.Real](dst []bool, x, y []T) {
	x, y = x[:len(dst)], y[:len(dst)]
	for i := range dst {
		dst[i] = x[i] < y[i]
	}
}

func lessEqual[T tensor.Real](dst []bool, x, y []T) {
	x, y = x[:len(dst)], y[:len(dst)]
	for i := range dst {
		dst[i] = x[i] <= y[i]
	}
}

func isInfinite[T tensor.Float](dst []bool, x []T) {
	for i, v := range x {
		dst[i] = math.Abs(float64(v)) > math.MaxFloat64
	}
}

func isFinite[T tensor.Float](dst []bool, x []T) {
	for i, v := range x {
		dst[i] = math.Abs(float64(v)) <= math.MaxFloat64
	}
}
