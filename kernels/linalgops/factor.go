package linalgops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const fullAttr = "full_matrices: bool = false"
	define("Cholesky", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("input: T").Output("output: T").Attr(typeAttr)
	}, fallback.FactoryOf(cholesky[float64]), fallback.FactoryOf(cholesky[complex128]))
	define("Lu", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("input: T").Output("lu: T", "p: output_idx_type").Attr(typeAttr, "output_idx_type: {int32, int64} = DT_INT32")
	}, fallback.FactoryOf(lu[float64]), fallback.FactoryOf(lu[complex128]))
	define("Qr", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("input: T").Output("q: T", "r: T").Attr(fullAttr, typeAttr)
	}, newQR[float64], newQR[complex128])
	define("SelfAdjointEigV2", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("input: T").Output("e: T", "v: T").Attr("compute_v: bool = true", typeAttr)
	}, newEigen[float64], newEigen[complex128])
	define("Svd", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("input: T").Output("s: T", "u: T", "v: T").Attr("compute_uv: bool = true", fullAttr, typeAttr)
	}, newSVD[float64], newSVD[complex128])
}

// cholesky answers NaN for a matrix that is not positive definite, as TensorFlow does.
func cholesky[W number](ctx *fallback.OpKernelContext) error {
	b, input := newSquareBatch(ctx), ctx.Input(0)
	out := b.output(0, b.rows, b.rows)
	return b.forEach(out, func(i int) error {
		a := load[W](input, i)
		if !algebraOf[W]().Cholesky(a) {
			kernelkit.Fill(a.data, fromReal[W](math.NaN()))
		}
		a.clearAboveDiagonal()
		a.store(out, i)
		return nil
	})
}

func lu[W number](ctx *fallback.OpKernelContext) error {
	b, input := newSquareBatch(ctx), ctx.Input(0)
	out := b.output(0, b.rows, b.rows)
	if b.err != nil {
		return b.err
	}
	orders, err := fallback.Scratch[int](ctx, input.Len()/max(1, b.rows))
	if err != nil {
		return err
	}
	err = b.forEach(out, func(i int) error {
		a := load[W](input, i)
		order := orders[i*b.rows:][:b.rows]
		for row := range order {
			order[row] = row
		}
		for row, pivot := range algebraOf[W]().LU(a) {
			order[row], order[pivot] = order[pivot], order[row]
		}
		if a.hasZeroOnDiagonal() {
			return notInvertible()
		}
		a.store(out, i)
		return nil
	})
	if err != nil {
		return err
	}
	return kernelkit.SetInts(ctx, 1, orders, input.Shape()[:input.Rank()-1]...)
}

func newQR[W number](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var isFull bool
	err := c.GetAttr("full_matrices", &isFull)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		b, input := newBatch(ctx), ctx.Input(0)
		qCols := min(b.rows, b.cols)
		if isFull {
			qCols = b.rows
		}
		qs := b.output(0, b.rows, qCols)
		rs := b.output(1, qCols, b.cols)
		return b.forEach(qs, func(i int) error {
			if b.cols == 0 {
				identity[W](b.rows, qCols).store(qs, i)
				return nil
			}
			q, r := algebraOf[W]().QR(load[W](input, i), qCols)
			q.store(qs, i)
			r.store(rs, i)
			return nil
		})
	}), err
}

func newEigen[W number](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var wantVectors bool
	err := c.GetAttr("compute_v", &wantVectors)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		b, input := newSquareBatch(ctx), ctx.Input(0)
		allValues := b.output(0, b.rows)
		var allVectors *tensor.Tensor
		if wantVectors {
			allVectors = b.output(1, b.rows, b.rows)
		} else {
			b.unusedOutput(1)
		}
		return b.forEach(allValues, func(i int) error {
			a := load[W](input, i)
			a.clearAboveDiagonal()
			if !a.isFinite() {
				return status.Errorf(status.InvalidArgument, "the matrix holds NaN or an infinity")
			}
			values, vectors, converged := algebraOf[W]().Eigen(a, wantVectors)
			if !converged {
				return status.Errorf(status.InvalidArgument, "the eigenvalues did not converge")
			}
			column[W](values...).store(allValues, i)
			if wantVectors {
				vectors.store(allVectors, i)
			}
			return nil
		})
	}), err
}

type svd[W number] struct{ wantVectors, isFull bool }

func newSVD[W number](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &svd[W]{}
	return k, cmp.Or(c.GetAttr("compute_uv", &k.wantVectors), c.GetAttr("full_matrices", &k.isFull))
}

func (k *svd[W]) Compute(ctx *fallback.OpKernelContext) error {
	b, input := newBatch(ctx), ctx.Input(0)
	rank := min(b.rows, b.cols)
	values := b.output(0, rank)
	if !k.wantVectors {
		b.unusedOutput(1)
		b.unusedOutput(2)
		return b.forEach(values, func(i int) error {
			s, _, _, err := singularValues(load[W](input, i), 0, 0)
			column[W](s...).store(values, i)
			return err
		})
	}
	uCols, vCols := rank, rank
	if k.isFull {
		uCols, vCols = b.rows, b.cols
	}
	us := b.output(1, b.rows, uCols)
	vs := b.output(2, b.cols, vCols)
	larger := us
	if b.cols > b.rows {
		larger = vs
	}
	return b.forEach(larger, func(i int) error {
		s, u, v, err := singularValues(load[W](input, i), uCols, vCols)
		column[W](s...).store(values, i)
		u.store(us, i)
		v.store(vs, i)
		return err
	})
}

// singularValues is the algebra's SVD for any matrix. One that is not finite gives NaN.
func singularValues[W number](a matrix[W], uCols, vCols int) (s []float64, u, v matrix[W], err error) {
	if len(a.data) == 0 {
		return nil, identity[W](a.rows, uCols), identity[W](a.cols, vCols), nil
	}
	if !a.isFinite() {
		s = make([]float64, min(a.rows, a.cols))
		u = newMatrix[W](a.rows, uCols)
		v = newMatrix[W](a.cols, vCols)
		kernelkit.Fill(s, math.NaN())
		kernelkit.Fill(u.data, fromReal[W](math.NaN()))
		kernelkit.Fill(v.data, fromReal[W](math.NaN()))
		return s, u, v, nil
	}
	s, u, v, converged := algebraOf[W]().SVD(a, uCols, vCols)
	if !converged {
		err = status.Errorf(status.InvalidArgument, "the singular values did not converge")
	}
	return s, u, v, err
}
