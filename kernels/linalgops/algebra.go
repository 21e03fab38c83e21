package linalgops

import "gonum.org/v1/gonum/blas"

// algebra is the factorisations for one type of number. They overwrite their arguments, which are not empty.
type algebra[W number] interface {
	// LU leaves both triangles in a square matrix, and returns the row that was swapped with each row in turn.
	LU(a matrix[W]) (pivots []int)
	// SolveTriangular replaces b by the x for which a·x = b.
	SolveTriangular(a, b matrix[W], half blas.Uplo, diagonal blas.Diag)
	// Cholesky reads and replaces the lower triangle. It reports whether the matrix is positive definite.
	Cholesky(a matrix[W]) bool
	// QR returns a q of so many columns, and an r of as many rows.
	QR(a matrix[W], qCols int) (q, r matrix[W])
	// Eigen reads the lower triangle of a finite, self-adjoint matrix. The values ascend.
	Eigen(a matrix[W], wantVectors bool) (values []float64, vectors matrix[W], converged bool)
	// SVD factors a finite matrix as u·diag(s)·vᴴ, with s descending. With no columns it leaves out u and v.
	SVD(a matrix[W], uCols, vCols int) (s []float64, u, v matrix[W], converged bool)
	Multiply(a, b matrix[W]) matrix[W]
}

func algebraOf[W number]() algebra[W] {
	if reals, ok := any(realAlgebra{}).(algebra[W]); ok {
		return reals
	}
	return any(complexAlgebra{}).(algebra[W])
}
