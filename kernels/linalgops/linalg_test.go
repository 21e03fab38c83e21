package linalgops

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// ofRank returns a random matrix of that rank.
func ofRank[W number](rows, cols, rank int) matrix[W] {
	if rank == 0 {
		return newMatrix[W](rows, cols)
	}
	random := rand.New(rand.NewPCG(uint64(rows), uint64(cols)))
	left, right := newMatrix[W](rows, rank), newMatrix[W](rank, cols)
	for _, values := range [][]W{left.data, right.data} {
		for i := range values {
			values[i] = fromReal[W](random.NormFloat64())
			if z, ok := any(&values[i]).(*complex128); ok {
				*z += complex(0, random.NormFloat64())
			}
		}
	}
	return algebraOf[W]().Multiply(left, right)
}

func (m matrix[W]) tensor() *tensor.Tensor { return kerneltest.Tensor(m.data, m.rows, m.cols) }

func assertClose[W number](t *testing.T, want, got matrix[W]) {
	t.Helper()
	require.Equal(t, [2]int{want.rows, want.cols}, [2]int{got.rows, got.cols})
	scale := 1.0
	for _, v := range want.data {
		scale = max(scale, magnitude(v))
	}
	for i := range want.data {
		require.InDelta(t, 0, magnitude(want.data[i]-got.data[i])/scale, 1e-13, "element %d", i)
	}
}

func assertOrthonormal[W number](t *testing.T, m matrix[W]) {
	t.Helper()
	assertClose(t, identity[W](m.cols, m.cols), algebraOf[W]().Multiply(m.adjoint(), m))
}

// rebuild returns u·diag(values)·vᴴ.
func rebuild[W number](u matrix[W], values []W, v matrix[W]) matrix[W] {
	diagonal := newMatrix[W](u.cols, v.cols)
	for i, value := range values {
		diagonal.row(i)[i] = value
	}
	return algebraOf[W]().Multiply(algebraOf[W]().Multiply(u, diagonal), v.adjoint())
}

func TestFactorsRebuildTheMatrix(t *testing.T) {
	t.Run("real", testFactors[float64])
	t.Run("complex", testFactors[complex128])
}

func testFactors[W number](t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	for _, size := range [][3]int{{1, 1, 1}, {6, 6, 6}, {9, 4, 4}, {3, 8, 3}, {7, 5, 2}, {6, 6, 1}, {4, 3, 0}, {20, 20, 20}} {
		a := ofRank[W](size[0], size[1], size[2])
		for _, isFull := range []bool{false, true} {
			outputs := kerneltest.Op("Qr", a.tensor()).Attr("full_matrices", isFull).In(env).Run(t)
			q, r := load[W](outputs[0], 0), load[W](outputs[1], 0)
			assertOrthonormal(t, q)
			assertClose(t, a, algebraOf[W]().Multiply(q, r.upperRows(r.rows)))

			outputs = kerneltest.Op("Svd", a.tensor()).Attr("full_matrices", isFull).In(env).Run(t)
			u, v := load[W](outputs[1], 0), load[W](outputs[2], 0)
			assertOrthonormal(t, u)
			assertOrthonormal(t, v)
			assertClose(t, a, rebuild(u, tensor.Flat[W](outputs[0]), v))
		}
		indefinite := rebuild(a, slices.Repeat([]W{1, -1}, a.cols)[:a.cols], a)
		outputs := kerneltest.Op("SelfAdjointEigV2", indefinite.tensor()).In(env).Run(t)
		vectors := load[W](outputs[1], 0)
		assertOrthonormal(t, vectors)
		assertClose(t, indefinite, rebuild(vectors, tensor.Flat[W](outputs[0]), vectors))
	}
}

func TestMatricesWithoutColumns(t *testing.T) {
	empty, unit := kerneltest.Zeros(tensor.Float64, 2, 0), identity[float64](2, 2).tensor()
	kerneltest.Op("Qr", empty).Attr("full_matrices", true).Expect(t, unit, empty)
	kerneltest.Op("Svd", empty).Attr("full_matrices", true).Expect(t, tensor.Vector[float64](), unit, kerneltest.Zeros(tensor.Float64, 0, 0))
	kerneltest.Op("MatrixSolveLs", kerneltest.Zeros(tensor.Float64, 0, 2), kerneltest.Zeros(tensor.Float64, 0, 1), tensor.Scalar(0.0)).
		Expect(t, kerneltest.Zeros(tensor.Float64, 2, 1))
}

func TestMatricesThatAreNotFinite(t *testing.T) {
	nan := math.NaN()
	for _, bad := range []float64{nan, math.Inf(1)} {
		a := kerneltest.Tensor([]float64{1, 2, bad, 4}, 2, 2)
		kerneltest.Op("Svd", a).Attr("compute_uv", false).Expect(t, tensor.Vector(nan, nan), nil, nil)
		kerneltest.Op("SelfAdjointEigV2", a).ExpectError(t, status.InvalidArgument, "NaN or an infinity")
		kerneltest.Op("Cholesky", a).Expect(t, kerneltest.Tensor([]float64{nan, 0, nan, nan}, 2, 2))
		assert.False(t, load[float64](kerneltest.Op("Qr", a).Run(t)[1], 0).isFinite())
	}
}

func TestOneSingularMatrixFailsTheBatch(t *testing.T) {
	batch := kerneltest.Random[float32](1, 200, 3, 3)
	clear(tensor.Flat[float32](batch)[9*150:][:9])
	kerneltest.Op("MatrixInverse", batch).ExpectError(t, status.InvalidArgument, "not invertible")
}

func BenchmarkOps(b *testing.B) {
	for _, op := range []string{"MatrixInverse", "MatrixDeterminant", "Qr", "SelfAdjointEigV2", "Svd"} {
		b.Run(op+"/1000x3x3", kerneltest.Op(op, kerneltest.Random[float32](1, 1000, 3, 3)).Benchmark)
		b.Run(op+"/128x128", kerneltest.Op(op, kerneltest.Random[float32](1, 128, 128)).Benchmark)
	}
}
