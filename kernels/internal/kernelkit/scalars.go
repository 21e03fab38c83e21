package kernelkit

import (
	"slices"
	"sync"

	"github.com/kfrt/kfrt/tensor"
)

// Values is the dtypes whose elements are data: numbers, booleans and strings.
var Values = slices.Concat(Numbers, []tensor.DType{tensor.Bool, tensor.String})

type scalarsByDType [tensor.Float8E4M3FN + 1]*tensor.Tensor

var (
	zeros = sync.OnceValue(func() *scalarsByDType {
		scalars := numberScalars(0)
		scalars[tensor.String] = tensor.Scalar("")
		scalars[tensor.Resource] = tensor.NewHandle(tensor.Resource, nil)
		scalars[tensor.Variant] = tensor.NewHandle(tensor.Variant, nil)
		for dtype, scalar := range scalars {
			if scalar == nil {
				scalars[dtype], _ = tensor.New(tensor.DType(dtype)) // It stays nil for a dtype that no tensor holds.
			}
		}
		return scalars
	})
	ones = sync.OnceValue(func() *scalarsByDType { return numberScalars(1) })
)

// Zero returns a shared, read-only scalar that holds the zero of a dtype.
func Zero(dtype tensor.DType) *tensor.Tensor { return zeros()[dtype] }

// One returns a shared, read-only scalar that holds the number 1, or true.
func One(dtype tensor.DType) *tensor.Tensor { return ones()[dtype] }

func numberScalars(n uint8) *scalarsByDType {
	scalars, x := new(scalarsByDType), float32(n)
	for _, scalar := range []*tensor.Tensor{
		tensor.Scalar(n != 0), tensor.Scalar(n), tensor.Scalar(uint16(n)), tensor.Scalar(uint32(n)), tensor.Scalar(uint64(n)),
		tensor.Scalar(int8(n)), tensor.Scalar(int16(n)), tensor.Scalar(int32(n)), tensor.Scalar(int64(n)),
		tensor.Scalar(tensor.F16From(x)), tensor.Scalar(tensor.BF16From(x)), tensor.Scalar(x), tensor.Scalar(float64(n)),
		tensor.Scalar(complex(x, 0)), tensor.Scalar(complex(float64(n), 0)),
	} {
		scalars[scalar.DType()] = scalar
	}
	return scalars
}
