package interop

import (
	"gonum.org/v1/gonum/mat"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// FromMatrix returns a float64 tensor of rank 2. It shares the memory of a [mat.Dense] whose rows
// are contiguous, and copies any other matrix.
func FromMatrix(m mat.Matrix) (*tensor.Tensor, error) {
	rows, columns := m.Dims()
	if rows == 0 || columns == 0 {
		return tensor.New(tensor.Float64, rows, columns)
	}
	dense, ok := m.(*mat.Dense)
	if !ok || rows > 1 && dense.RawMatrix().Stride != columns {
		dense = mat.DenseCopyOf(m)
	}
	return tensor.FromSlice(dense.RawMatrix().Data[:rows*columns], rows, columns)
}

// FromVector returns a float64 tensor of rank 1. It shares the memory of a [mat.VecDense] whose
// elements are contiguous, and copies any other vector.
func FromVector(v mat.Vector) (*tensor.Tensor, error) {
	if v.Len() == 0 {
		return tensor.New(tensor.Float64, 0)
	}
	dense, ok := v.(*mat.VecDense)
	if !ok || dense.RawVector().Inc != 1 {
		dense = mat.VecDenseCopyOf(v)
	}
	return tensor.FromSlice(dense.RawVector().Data[:v.Len()])
}

// ToDense returns a tensor of rank 2 as a matrix. It shares the memory of a float64 tensor, and
// converts any other real numbers. gonum has one empty matrix, so an empty tensor loses its shape.
func ToDense(t *tensor.Tensor) (*mat.Dense, error) {
	values, err := float64s(t, 2)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return new(mat.Dense), nil
	}
	return mat.NewDense(t.Dim(0), t.Dim(1), values), nil
}

// ToVecDense returns a tensor of rank 1 as a vector. It shares the memory of a float64 tensor, and
// converts any other real numbers.
func ToVecDense(t *tensor.Tensor) (*mat.VecDense, error) {
	values, err := float64s(t, 1)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return new(mat.VecDense), nil
	}
	return mat.NewVecDense(len(values), values), nil
}

func float64s(t *tensor.Tensor, rank int) ([]float64, error) {
	converted, err := Convert(t, tensor.Float64)
	if err != nil {
		return nil, err
	}
	if t.Rank() != rank {
		return nil, status.Errorf(status.InvalidArgument, "expected a tensor of rank %d, got shape %v", rank, t.Shape())
	}
	return tensor.Data[float64](converted)
}
