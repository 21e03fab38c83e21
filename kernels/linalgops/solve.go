package linalgops

import (
	"cmp"

	"gonum.org/v1/gonum/blas"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const adjointAttr = "adjoint: bool = false"
	define("MatrixInverse", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("input: T").Output("output: T").Attr(adjointAttr, typeAttr)
	}, newInverse[float64], newInverse[complex128])
	define("MatrixSolve", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("matrix: T", "rhs: T").Output("output: T").Attr(adjointAttr, typeAttr)
	}, newSolve[float64], newSolve[complex128])
	define("MatrixTriangularSolve", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("matrix: T", "rhs: T").Output("output: T").
			Attr("lower: bool = true", adjointAttr, "T: {bfloat16, double, float, half, complex64, complex128}")
	}, newTriangularSolve[float64], newTriangularSolve[complex128])
	define("MatrixSolveLs", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("matrix: T", "rhs: T", "l2_regularizer: double").Output("output: T").Attr(typeAttr, "fast: bool = true")
	}, newLeastSquares[float64], newLeastSquares[complex128])
}

func notInvertible() error {
	return status.Errorf(status.InvalidArgument, "the matrix is not invertible")
}

// solveInto stores the x for which a·x = b, or aᴴ·x = b.
func solveInto[W number](out *tensor.Tensor, index int, a, b matrix[W], isAdjoint bool) error {
	if isAdjoint {
		a = a.adjoint()
	}
	algebra := algebraOf[W]()
	for i, pivot := range algebra.LU(a) {
		b.swapRows(i, pivot)
	}
	if a.hasZeroOnDiagonal() {
		return notInvertible()
	}
	algebra.SolveTriangular(a, b, blas.Lower, blas.Unit)
	algebra.SolveTriangular(a, b, blas.Upper, blas.NonUnit)
	b.store(out, index)
	return nil
}

func newInverse[W number](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var isAdjoint bool
	err := c.GetAttr("adjoint", &isAdjoint)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		b, input := newSquareBatch(ctx), ctx.Input(0)
		out := b.output(0, b.rows, b.rows)
		return b.forEach(out, func(i int) error {
			return solveInto(out, i, load[W](input, i), identity[W](b.rows, b.rows), isAdjoint)
		})
	}), err
}

// checkRightSide expects one matrix of right-hand sides for each matrix of the batch.
func (b *batch) checkRightSide(rhs *tensor.Tensor) error {
	if b.err != nil {
		return b.err
	}
	if err := kernelkit.CheckMinRank(rhs, "rhs", 2); err != nil {
		return err
	}
	return kernelkit.CheckShape(rhs, "rhs", append(kernelkit.CopyShape(b.shape...), b.rows, rhs.Dim(-1))...)
}

func newSolve[W number](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var isAdjoint bool
	err := c.GetAttr("adjoint", &isAdjoint)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		b := newSquareBatch(ctx)
		input := ctx.Input(0)
		rhs := ctx.Input(1)
		if err := b.checkRightSide(rhs); err != nil {
			return err
		}
		out := b.output(0, b.rows, rhs.Dim(-1))
		return b.forEach(out, func(i int) error { return solveInto(out, i, load[W](input, i), load[W](rhs, i), isAdjoint) })
	}), err
}

type triangularSolve[W number] struct{ isLower, isAdjoint bool }

func newTriangularSolve[W number](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &triangularSolve[W]{}
	return k, cmp.Or(c.GetAttr("lower", &k.isLower), c.GetAttr("adjoint", &k.isAdjoint))
}

func (k *triangularSolve[W]) Compute(ctx *fallback.OpKernelContext) error {
	b := newSquareBatch(ctx)
	input := ctx.Input(0)
	rhs := ctx.Input(1)
	if err := cmp.Or(b.err, kernelkit.CheckMinRank(rhs, "rhs", 2)); err != nil {
		return err
	}
	if rhs.Dim(-2) != b.rows {
		return status.Errorf(status.InvalidArgument, "matrix and rhs must have as many rows, got shapes %s and %s", input.Shape(), rhs.Shape())
	}
	plan, err := broadcast.NewPlan(ctx, b.shape, rhs.Shape()[:rhs.Rank()-2])
	if err != nil {
		return status.Annotate(err, "the batches of matrix and rhs")
	}
	b.shape = plan.Shape()
	half := blas.Upper
	if k.isLower != k.isAdjoint {
		half = blas.Lower
	}
	out := b.output(0, b.rows, rhs.Dim(-1))
	return b.forEach(out, func(i int) error {
		a := load[W](input, plan.Offset(0, i))
		x := load[W](rhs, plan.Offset(1, i))
		if k.isAdjoint {
			a = a.adjoint()
		}
		algebraOf[W]().SolveTriangular(a, x, half, blas.NonUnit)
		x.store(out, i)
		return nil
	})
}

// leastSquares always goes through the singular values. As in TensorFlow, only a "fast" node is regularised.
type leastSquares[W number] struct{ isRegularized bool }

func newLeastSquares[W number](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &leastSquares[W]{}
	return k, c.GetAttr("fast", &k.isRegularized)
}

func (k *leastSquares[W]) Compute(ctx *fallback.OpKernelContext) error {
	b := newBatch(ctx)
	input := ctx.Input(0)
	rhs := ctx.Input(1)
	ridge, err := kernelkit.Scalar[float64](ctx.Input(2), "l2_regularizer")
	if err = cmp.Or(b.checkRightSide(rhs), err); err != nil {
		return err
	}
	if ridge < 0 {
		return status.Errorf(status.InvalidArgument, "l2_regularizer must not be negative, got %g", ridge)
	}
	if !k.isRegularized {
		ridge = 0
	}
	precision := 0x1p-52
	if input.DType() == tensor.Float32 || input.DType() == tensor.Complex64 {
		precision = 0x1p-23
	}
	out := b.output(0, b.cols, rhs.Dim(-1))
	return b.forEach(out, func(i int) error {
		x := newMatrix[W](b.cols, rhs.Dim(-1))
		if rank := min(b.rows, b.cols); rank > 0 {
			s, u, v, err := singularValues(load[W](input, i), rank, rank)
			if err != nil {
				return err
			}
			projected := algebraOf[W]().Multiply(u.adjoint(), load[W](rhs, i))
			dampRows(projected, s, ridge, precision*float64(rank)*s[0])
			x = algebraOf[W]().Multiply(v, projected)
		}
		x.store(out, i)
		return nil
	})
}

// dampRows divides each row by its singular value, holding back as ridge asks. Without a ridge it drops the
// rows whose values are noise.
func dampRows[W number](m matrix[W], values []float64, ridge, noise float64) {
	for i, value := range values {
		factor := fromReal[W](1 / (value + ridge/value))
		if ridge == 0 && value <= noise {
			factor = 0
		}
		for j := range m.row(i) {
			m.row(i)[j] *= factor
		}
	}
}
