package matrixops

import (
	"gonum.org/v1/gonum/cmplxs"
	"gonum.org/v1/gonum/floats"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

// contraction is a batch of products C = A·B over strided memory. Strides count elements; the elements of a
// row of C are neighbours.
type contraction struct {
	a, b, c            *tensor.Tensor
	batch              []batchAxis
	rows, depth, cols  int
	aStrides, bStrides [2]int
	cStride            int
}

// batchAxis is a dimension along which products are independent. A stride of 0 broadcasts.
type batchAxis struct{ size, aStride, bStride, cStride int }

// newContraction returns an empty contraction that lasts until the next is made.
func newContraction(ctx *fallback.OpKernelContext) *contraction {
	p := fallback.Local[contraction](ctx)
	*p = contraction{batch: p.batch[:0]}
	return p
}

func (p *contraction) products() int {
	n := 1
	for _, axis := range p.batch {
		n *= axis.size
	}
	return n
}

func (p *contraction) offsets(product int) (a, b, c int) {
	for i := len(p.batch) - 1; i >= 0; i-- {
		axis := &p.batch[i]
		index := product % axis.size
		a += index * axis.aStride
		b += index * axis.bStride
		c += index * axis.cStride
		product /= axis.size
	}
	return a, b, c
}

// foldBatchIntoRows makes one tall product of those that share B and continue each other.
func (p *contraction) foldBatchIntoRows() {
	for ; len(p.batch) > 0; p.batch = p.batch[:len(p.batch)-1] {
		switch axis := p.batch[len(p.batch)-1]; {
		case axis.size == 1:
		case axis.bStride == 0 && p.rows == 1:
			p.rows = axis.size
			p.aStrides[0] = axis.aStride
			p.cStride = axis.cStride
		case axis.bStride == 0 && axis.aStride == p.rows*p.aStrides[0] && axis.cStride == p.rows*p.cStride:
			p.rows *= axis.size
		default:
			return
		}
	}
}

// multiplier computes a contraction whose result and depth are not empty.
type multiplier func(*fallback.OpKernelContext, *contraction) error

// productTypes are the dtypes that have a multiplier.
var productTypes = []tensor.DType{
	tensor.Float32, tensor.Float64, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Complex64, tensor.Complex128,
}

func newMultiplier(c *fallback.OpKernelConstruction, dtype tensor.DType) multiplier {
	switch dtype {
	case tensor.Float32:
		return vectorMultiplier{matrix.For(kernelkit.Table(c))}.multiply
	case tensor.Float64:
		// gonum's own products skip zero factors, which hides NaN and infinity, and start goroutines.
		return rowAdder[float64](floats.AddScaled).multiply
	case tensor.Complex128:
		return rowAdder[complex128](cmplxs.AddScaled).multiply
	case tensor.Complex64:
		return rowAdder[complex64](addScaled[complex64]).multiply
	case tensor.Int16:
		return rowAdder[int16](addScaled[int16]).multiply
	case tensor.Int32:
		return rowAdder[int32](addScaled[int32]).multiply
	default:
		return rowAdder[int64](addScaled[int64]).multiply
	}
}

func addScaled[T tensor.Number](dst []T, factor T, src []T) {
	for i, x := range src[:len(dst)] {
		dst[i] += factor * x
	}
}

// rowAdder adds a multiple of one row to another, from which it builds the products of a dtype that has no
// vector kernels.
type rowAdder[T tensor.Number] func(dst []T, factor T, src []T)

func (add rowAdder[T]) multiply(ctx *fallback.OpKernelContext, p *contraction) error {
	a := tensor.Flat[T](p.a)
	b := tensor.Flat[T](p.b)
	c := tensor.Flat[T](p.c)
	return ctx.ParallelFor(p.products()*p.rows, float64(p.depth*p.cols), func(lo, hi int) {
		for row := lo; row < hi; row++ {
			aAt, bAt, cAt := p.offsets(row / p.rows)
			aAt += row % p.rows * p.aStrides[0]
			sums := c[cAt+row%p.rows*p.cStride:][:p.cols]
			if p.bStrides[1] == 1 && p.cols > 1 {
				clear(sums)
				for d := range p.depth {
					add(sums, a[aAt+d*p.aStrides[1]], b[bAt+d*p.bStrides[0]:][:p.cols])
				}
				continue
			}
			for col := range sums {
				sums[col] = stridedDot(p.depth, a[aAt:], p.aStrides[1], b[bAt+col*p.bStrides[1]:], p.bStrides[0])
			}
		}
	})
}

func stridedDot[T tensor.Number](n int, a []T, aStride int, b []T, bStride int) (sum T) {
	for i, j := 0, 0; n > 0; n, i, j = n-1, i+aStride, j+bStride {
		sum += a[i] * b[j]
	}
	return sum
}

type vectorMultiplier struct{ kernels *matrix.Kernels }

func (m vectorMultiplier) multiply(ctx *fallback.OpKernelContext, p *contraction) (err error) {
	// Products above this cost, in nanoseconds, are worth sharing among threads one at a time.
	const largeCost = 200_000
	p.foldBatchIntoRows()
	k := m.kernels
	products := p.products()
	threads := ctx.Host().Cores()
	j := batchJob{kernels: k, contraction: p}
	a, b, _ := j.operands(0)
	if !a.HasDenseRows() {
		j.aLen = k.Padded(p.rows * p.depth)
	}
	if !gemm.ReadsInPlace(k, b, p.rows) {
		j.bLen = gemm.PackedLen(k, p.depth, p.cols)
	}
	cost := 2*float64(p.rows)*float64(gemm.PackedLen(k, p.depth, p.cols))/k.FlopsPerNanosecond + float64(j.aLen+j.bLen)*gemm.CopyCost + 50
	if products > 1 && cost < largeCost {
		ctx.CountFlops(2 * int64(products*p.rows) * int64(p.depth*p.cols))
		if j.memory, err = fallback.Scratch[float32](ctx, threads*(j.aLen+j.bLen)); err != nil {
			return err
		}
		return fallback.Parallel(ctx, products, cost, j)
	}
	if j.memory, err = fallback.Scratch[float32](ctx, j.aLen+j.bLen); err != nil {
		return err
	}
	for i := 0; i < products && err == nil; i++ {
		a, b, c := j.operands(i)
		product := j.product(j.memory, a, c)
		if product.B, err = gemm.BorrowInParallel(ctx, k, j.memory[j.aLen:], b, nil); err == nil {
			err = product.Run(ctx)
		}
	}
	return err
}

type batchJob struct {
	*contraction
	kernels *matrix.Kernels
	// memory has room, for each worker, for the operands that cannot be read where they lie.
	memory     []float32
	aLen, bLen int
}

func (j *batchJob) operands(product int) (a, b gemm.Matrix, c []float32) {
	aAt, bAt, cAt := j.offsets(product)
	a = gemm.Matrix{Data: tensor.Flat[float32](j.a)[aAt:], Rows: j.rows, Cols: j.depth, RowStride: j.aStrides[0], ColStride: j.aStrides[1]}
	b = gemm.Matrix{Data: tensor.Flat[float32](j.b)[bAt:], Rows: j.depth, Cols: j.cols, RowStride: j.bStrides[0], ColStride: j.bStrides[1]}
	return a, b, tensor.Flat[float32](j.c)[cAt:]
}

// product returns a product that lacks only its weights.
func (j *batchJob) product(memory []float32, a gemm.Matrix, c []float32) gemm.Product {
	if j.aLen > 0 {
		a.CopyTo(j.kernels, memory, a.Cols)
		a.Data, a.RowStride = memory, a.Cols
	}
	return gemm.Product{A: a.Data, Rows: a.Rows, AStride: a.RowStride, C: c, CStride: j.cStride}
}

func (j batchJob) Run(worker, lo, hi int) {
	memory := j.memory[worker*(j.aLen+j.bLen):][:j.aLen+j.bLen]
	for i := lo; i < hi; i++ {
		a, b, c := j.operands(i)
		product := j.product(memory, a, c)
		product.B = gemm.Borrow(j.kernels, memory[j.aLen:], b)
		product.RunSerial()
	}
}
