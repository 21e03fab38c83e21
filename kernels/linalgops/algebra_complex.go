package linalgops

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/blas"
)

type complexMatrix = matrix[complex128]

type complexAlgebra struct{}

func addScaled(dst []complex128, scale complex128, x []complex128) {
	products.Zaxpy(len(dst), scale, x, 1, dst, 1)
}

// innerProduct conjugates x.
func innerProduct(x, y []complex128) complex128 { return products.Zdotc(len(x), x, 1, y, 1) }

func norm(x []complex128) float64 { return products.Dznrm2(len(x), x, 1) }

// phaseOf returns the number of length 1 that points as z does.
func phaseOf(z complex128) complex128 { return cmplx.Rect(1, cmplx.Phase(z)) }

func (complexAlgebra) LU(a complexMatrix) []int {
	pivots := make([]int, a.rows)
	for k := range pivots {
		pivots[k] = k
		for i := k + 1; i < a.rows; i++ {
			if cmplx.Abs(a.row(i)[k]) > cmplx.Abs(a.row(pivots[k])[k]) {
				pivots[k] = i
			}
		}
		a.swapRows(k, pivots[k])
		for i := k + 1; i < a.rows && a.row(k)[k] != 0; i++ {
			a.row(i)[k] /= a.row(k)[k]
			addScaled(a.row(i)[k+1:], -a.row(i)[k], a.row(k)[k+1:])
		}
	}
	return pivots
}

func (complexAlgebra) SolveTriangular(a, b complexMatrix, half blas.Uplo, diagonal blas.Diag) {
	products.Ztrsm(blas.Left, half, blas.NoTrans, diagonal, b.rows, b.cols, 1, a.data, a.cols, b.data, b.cols)
}

func (complexAlgebra) Cholesky(a complexMatrix) bool {
	for i := range a.rows {
		row := a.row(i)
		for j := range i {
			row[j] = (row[j] - innerProduct(a.row(j)[:j], row)) / a.row(j)[j]
		}
		square := real(row[i] - innerProduct(row[:i], row))
		if square <= 0 || math.IsNaN(square) {
			return false
		}
		row[i] = complex(math.Sqrt(square), 0)
	}
	return true
}

// QR uses Householder reflections, and leaves real numbers on the diagonal of r. It works on adjoints, whose
// rows are the columns.
func (complexAlgebra) QR(a complexMatrix, qCols int) (q, r complexMatrix) {
	columns := a.adjoint()
	basis := identity[complex128](qCols, a.rows)
	mirrors := make([]reflection, min(a.rows, a.cols))
	for k := range mirrors {
		mirrors[k] = newReflection(columns.row(k)[k:])
		for j := k; j < a.cols; j++ {
			mirrors[k].apply(columns.row(j)[k:], cmplx.Conj(mirrors[k].scale))
		}
	}
	for k, mirror := range slices.Backward(mirrors) {
		for j := k; j < qCols; j++ {
			mirror.apply(basis.row(j)[k:], mirror.scale)
		}
	}
	return basis.adjoint(), columns.adjoint().upperRows(qCols)
}

// reflection is the unitary matrix 1 - scale·direction·directionᴴ.
type reflection struct {
	direction []complex128
	scale     complex128
}

// newReflection returns the reflection whose adjoint maps x to a real multiple of the first axis.
func newReflection(x []complex128) reflection {
	image := complex(-math.Copysign(norm(x), real(x[0])), 0)
	r := reflection{direction: slices.Clone(x)}
	if image != 0 {
		products.Zscal(len(x), 1/(x[0]-image), r.direction, 1)
		r.direction[0], r.scale = 1, (image-x[0])/image
	}
	return r
}

func (r reflection) apply(x []complex128, scale complex128) {
	addScaled(x, -scale*innerProduct(r.direction, x), r.direction)
}

// Eigen shifts the spectrum above zero, where eigenvalues are singular values.
func (c complexAlgebra) Eigen(a complexMatrix, _ bool) (values []float64, vectors complexMatrix, converged bool) {
	for i := range a.rows {
		for j, v := range a.row(i)[:i] {
			a.row(j)[i] = cmplx.Conj(v)
		}
	}
	shift := norm(a.data)
	for i := range a.rows {
		a.row(i)[i] = complex(real(a.row(i)[i])+shift, 0)
	}
	values, _, vectors, converged = c.SVD(a, a.rows, a.rows)
	slices.Reverse(values)
	for i := range values {
		values[i] -= shift
		slices.Reverse(vectors.row(i))
	}
	return values, vectors, converged
}

// SVD uses one-sided Jacobi rotations: once the columns of a·v are orthogonal, their lengths are the
// singular values, and a QR factorisation turns them into an orthonormal u even where some are zero.
func (c complexAlgebra) SVD(a complexMatrix, uCols, vCols int) (s []float64, u, v complexMatrix, converged bool) {
	if a.rows < a.cols {
		s, v, u, converged = c.SVD(a.adjoint(), vCols, uCols)
		return s, u, v, converged
	}
	columns := a.adjoint()
	basis := identity[complex128](a.cols, a.cols)
	converged = orthogonalizeRows(columns, basis)
	lengths := make([]float64, a.cols)
	order := make([]int, a.cols)
	for j := range order {
		lengths[j], order[j] = norm(columns.row(j)), j
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(lengths[j], lengths[i]) })
	sortedColumns := complexMatrix{rows: a.cols, cols: a.rows}
	sortedBasis := complexMatrix{rows: a.cols, cols: a.cols}
	for _, j := range order {
		s = append(s, lengths[j])
		sortedColumns.data = append(sortedColumns.data, columns.row(j)...)
		sortedBasis.data = append(sortedBasis.data, basis.row(j)...)
	}
	if uCols == 0 {
		return s, u, v, converged
	}
	u, r := c.QR(sortedColumns.adjoint(), uCols)
	for j := range a.cols {
		products.Zscal(u.rows, phaseOf(r.row(j)[j]), u.data[j:], u.cols)
	}
	return s, u, sortedBasis.adjoint(), converged
}

// orthogonalizeRows rotates pairs of rows of m, and the same pairs of witness, until all are orthogonal.
func orthogonalizeRows(m, witness complexMatrix) (converged bool) {
	const maxSweeps, epsilon = 60, 0x1p-52
	negligible := epsilon * norm(m.data)
	for sweep := 0; sweep < maxSweeps && !converged; sweep++ {
		converged = true
		for i := range m.rows {
			for j := range i {
				first := norm(m.row(j))
				second := norm(m.row(i))
				overlap := innerProduct(m.row(j), m.row(i))
				if min(first, second) <= negligible || cmplx.Abs(overlap) <= float64(m.cols)*epsilon*first*second {
					continue
				}
				converged = false
				cotangent := (second - first) * (second + first) / (2 * cmplx.Abs(overlap))
				tangent := math.Copysign(1, cotangent) / (math.Abs(cotangent) + math.Hypot(1, cotangent))
				cosine := complex(1/math.Hypot(1, tangent), 0)
				sine := cosine * complex(tangent, 0) * phaseOf(overlap)
				rotate(m.row(j), m.row(i), cosine, sine)
				rotate(witness.row(j), witness.row(i), cosine, sine)
			}
		}
	}
	return converged
}

func rotate(x, y []complex128, cosine, sine complex128) {
	for i := range x {
		x[i], y[i] = cosine*x[i]-cmplx.Conj(sine)*y[i], sine*x[i]+cosine*y[i]
	}
}

func (complexAlgebra) Multiply(a, b complexMatrix) complexMatrix {
	c := newMatrix[complex128](a.rows, b.cols)
	products.Zgemm(blas.NoTrans, blas.NoTrans, c.rows, c.cols, a.cols, 1, a.data, a.cols, b.data, b.cols, 0, c.data, c.cols)
	return c
}
