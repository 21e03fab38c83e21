package linalgops

import (
	"gonum.org/v1/gonum/blas"
	blasgonum "gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/lapack"
	lapackgonum "gonum.org/v1/gonum/lapack/gonum"
)

type realMatrix = matrix[float64]

var (
	products       blasgonum.Implementation
	factorisations lapackgonum.Implementation
)

type realAlgebra struct{}

// withWorkspace calls a LAPACK routine twice: to ask how much memory it wants, and with that memory.
func withWorkspace(routine func(work []float64, size int)) {
	wanted := make([]float64, 1)
	routine(wanted, -1)
	routine(make([]float64, int(wanted[0])), int(wanted[0]))
}

func (realAlgebra) LU(a realMatrix) []int {
	pivots := make([]int, a.rows)
	factorisations.Dgetrf(a.rows, a.cols, a.data, a.cols, pivots)
	return pivots
}

func (realAlgebra) SolveTriangular(a, b realMatrix, half blas.Uplo, diagonal blas.Diag) {
	products.Dtrsm(blas.Left, half, blas.NoTrans, diagonal, b.rows, b.cols, 1, a.data, a.cols, b.data, b.cols)
}

func (realAlgebra) Cholesky(a realMatrix) bool {
	return factorisations.Dpotrf(blas.Lower, a.rows, a.data, a.cols)
}

func (realAlgebra) QR(a realMatrix, qCols int) (q, r realMatrix) {
	scales := make([]float64, min(a.rows, a.cols))
	withWorkspace(func(work []float64, size int) {
		factorisations.Dgeqrf(a.rows, a.cols, a.data, a.cols, scales, work, size)
	})
	q = newMatrix[float64](a.rows, qCols)
	for i := range a.rows {
		copy(q.row(i), a.row(i))
	}
	withWorkspace(func(work []float64, size int) {
		factorisations.Dorgqr(q.rows, q.cols, len(scales), q.data, q.cols, scales, work, size)
	})
	return q, a.upperRows(qCols)
}

func (realAlgebra) Eigen(a realMatrix, wantVectors bool) (values []float64, vectors realMatrix, converged bool) {
	job := lapack.EVNone
	if wantVectors {
		job = lapack.EVCompute
	}
	values = make([]float64, a.rows)
	withWorkspace(func(work []float64, size int) {
		converged = factorisations.Dsyev(job, blas.Lower, a.rows, a.data, a.cols, values, work, size)
	})
	return values, a, converged
}

func (realAlgebra) SVD(a realMatrix, uCols, vCols int) (s []float64, u, v realMatrix, converged bool) {
	s = make([]float64, min(a.rows, a.cols))
	job := lapack.SVDAll
	switch max(uCols, vCols) {
	case 0:
		job = lapack.SVDNone
	case len(s):
		job = lapack.SVDStore
	}
	u, vTransposed := newMatrix[float64](a.rows, uCols), newMatrix[float64](vCols, a.cols)
	withWorkspace(func(work []float64, size int) {
		converged = factorisations.Dgesvd(job, job, a.rows, a.cols, a.data, a.cols, s, u.data, max(1, uCols), vTransposed.data, a.cols, work, size)
	})
	return s, u, vTransposed.adjoint(), converged
}

func (realAlgebra) Multiply(a, b realMatrix) realMatrix {
	c := newMatrix[float64](a.rows, b.cols)
	products.Dgemm(blas.NoTrans, blas.NoTrans, c.rows, c.cols, a.cols, 1, a.data, a.cols, b.data, b.cols, 0, c.data, c.cols)
	return c
}
