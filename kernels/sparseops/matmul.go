package sparseops

import (
	"cmp"
	"math/cmplx"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const name = "SparseTensorDenseMatMul"
	opmeta.Register(opmeta.Op(name).Input("a_indices: Tindices", "a_values: T", "a_shape: int64", "b: T").Output("product: T").
		Attr("T: type", "Tindices: {int32, int64} = DT_INT64", "adjoint_a: bool = false", "adjoint_b: bool = false"))
	fallback.RegisterKernel(name, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
	fallback.RegisterKernel(name, func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return matMul[float32]{axpy: kernelkit.Table(c).Axpy}.construct(c)
	}, kernelkit.For[float32]())
	fallback.RegisterKernel(name, matMul[float64]{axpy: axpy[float64]}.construct, kernelkit.For[float64]())
	fallback.RegisterKernel(name, matMul[int32]{axpy: axpy[int32]}.construct, kernelkit.For[int32]())
	fallback.RegisterKernel(name, matMul[complex64]{axpy: axpy[complex64], conjugate: conjugate[complex64]}.construct,
		kernelkit.For[complex64]())
	fallback.RegisterKernel(name, matMul[complex128]{axpy: axpy[complex128], conjugate: conjugate[complex128]}.construct,
		kernelkit.For[complex128]())
}

func axpy[T tensor.Number](dst, x []T, alpha T) {
	for i, value := range x {
		dst[i] += alpha * value
	}
}

func conjugate[T tensor.Complex](values []T) {
	for i, z := range values {
		values[i] = T(cmplx.Conj(complex128(z)))
	}
}

type matMul[T tensor.Number] struct {
	axpy func(dst, x []T, alpha T)
	// conjugate is nil for real numbers.
	conjugate          func(values []T)
	adjointA, adjointB bool
}

func (k matMul[T]) construct(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	return &k, cmp.Or(c.GetAttr("adjoint_a", &k.adjointA), c.GetAttr("adjoint_b", &k.adjointB))
}

func (k *matMul[T]) Compute(ctx *fallback.OpKernelContext) error {
	a, b, err := k.operands(ctx)
	if err != nil {
		return err
	}
	rowAxis := 0
	if k.adjointA {
		rowAxis = 1
	}
	if a.shape[1-rowAxis] != b.Dim(0) {
		return status.Errorf(status.InvalidArgument, "the inner sizes differ: %d and %d", a.shape[1-rowAxis], b.Dim(0))
	}
	out, err := strided.Zeros(ctx, 0, tensor.Shape{a.shape[rowAxis], b.Dim(1)})
	if err != nil || out.Len() == 0 {
		return err
	}
	job := productRows[T]{axpy: k.axpy, out: tensor.Flat[T](out), a: tensor.Flat[T](a.values), b: tensor.Flat[T](b), width: b.Dim(1)}
	rows, rowsErr := a.column(ctx, rowAxis)
	job.columns, err = a.column(ctx, 1-rowAxis)
	if err = cmp.Or(rowsErr, err); err != nil {
		return err
	}
	if job.entries, job.ends, err = kernelkit.GroupByID(ctx, rows, out.Dim(0)); err != nil {
		return err
	}
	ctx.CountFlops(2 * int64(a.count) * int64(job.width))
	const costPerEntry, costPerElement = 5, 0.2
	return fallback.Parallel(ctx, out.Dim(0), float64(a.count)/float64(out.Dim(0))*(costPerEntry+costPerElement*float64(job.width)), job)
}

// operands applies the adjoints, except that a's coordinates are not swapped.
func (k *matMul[T]) operands(ctx *fallback.OpKernelContext) (a sparse, b *tensor.Tensor, err error) {
	a, err = sparseInput(ctx, 0)
	b = ctx.Input(3)
	err = cmp.Or(err, kernelkit.CheckShape(ctx.Input(2), "a_shape", 2), kernelkit.CheckRank(b, "b", 2))
	if err == nil && k.adjointA {
		a.values, err = k.adjoint(ctx, a.values, 1, a.count)
	}
	if err == nil && k.adjointB {
		b, err = k.adjoint(ctx, b, b.Dim(0), b.Dim(1))
	}
	return a, b, err
}

func (k *matMul[T]) adjoint(ctx *fallback.OpKernelContext, matrix *tensor.Tensor, rows, columns int) (*tensor.Tensor, error) {
	result, err := ctx.AllocateTemp(matrix.DType(), tensor.Shape{columns, rows})
	if err != nil {
		return nil, err
	}
	err = strided.Copy(ctx, result, 0, matrix, 0, strided.Axis{Size: columns, DstStep: rows, SrcStep: 1},
		strided.Axis{Size: rows, DstStep: 1, SrcStep: columns})
	if k.conjugate != nil {
		k.conjugate(tensor.Flat[T](result))
	}
	return result, err
}

// productRows' items are the rows of the product. The entries of row i end at ends[i].
type productRows[T tensor.Number] struct {
	axpy                   func(dst, x []T, alpha T)
	out, a, b              []T
	entries, ends, columns []int
	width                  int
}

func (j productRows[T]) Run(_, lo, hi int) {
	start := 0
	if lo > 0 {
		start = j.ends[lo-1]
	}
	for row := lo; row < hi; row++ {
		for _, entry := range j.entries[start:j.ends[row]] {
			j.axpy(j.out[row*j.width:][:j.width], j.b[j.columns[entry]*j.width:][:j.width], j.a[entry])
		}
		start = j.ends[row]
	}
}
