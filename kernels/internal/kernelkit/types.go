package kernelkit

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/tensor"
)

// Sets of dtypes, for [fallback.TypeConstraint].
var (
	Halves    = []tensor.DType{tensor.Float16, tensor.BFloat16}
	Floats    = []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64}
	Signed    = []tensor.DType{tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64}
	Unsigned  = []tensor.DType{tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64}
	Complexes = []tensor.DType{tensor.Complex64, tensor.Complex128}
	Integers  = slices.Concat(Signed, Unsigned)
	Reals     = slices.Concat(Floats, Integers)
	Numbers   = slices.Concat(Reals, Complexes)
)

// For constrains the attribute "T" to the dtype whose elements are T.
func For[T any]() fallback.Option { return fallback.TypeConstraint("T", tensor.DTypeOf[T]()) }
