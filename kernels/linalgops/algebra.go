package linalgops

import "gonum.org/v1/gonum/blas"

// algebra is the factorisations for one type of number. They overwrite their arguments, which are not empty.
type algebra[W number] interface {
	// lu leaves both triangles in a square matrix, and returns the row that was swapped with each row in turn.
	lu(a matrix[W]) (pivots []int)
	// solveTriangular replaces b by the x for which a·x = b.
	solveTriangular(a, b matrix[W], half blas.Uplo, diagonal blas.Diag)
	// cholesky reads and replaces the lower triangle. It reports whether the matrix is positive definite.
	cholesky(a matrix[W]) bool
	// qr returns a q of so many columns, and an r of as many rows.
	qr(a matrix[W], qCols int) (q, r matrix[W])
	// eigen reads the lower triangle of a finite, self-adjoint matrix. The values ascend.
	eigen(a matrix[W], wantVectors bool) (values []float64, vectors matrix[W], converged bool)
	// svd factors a finite matrix as u·diag(s)·vᴴ, with s descending. With no columns it leaves out u and v.
	svd(a matrix[W], uCols, vCols int) (s []float64, u, v matrix[W], converged bool)
	multiply(a, b matrix[W]) matrix[W]
}

func algebraOf[W number]() algebra[W] {
	if reals, ok := any(realAlgebra{}).(algebra[W]); ok {
		return reals
	}
	return any(complexAlgebra{}).(algebra[W])
}
