package mathops

import (
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// Lists of types, for signatures.
const (
	floatTypes     = "bfloat16, half, float, double"
	complexTypes   = "complex64, complex128"
	signedTypes    = "int8, int16, int32, int64"
	integerTypes   = signedTypes + ", uint8, uint16, uint32, uint64"
	realTypes      = floatTypes + ", " + integerTypes
	inexactTypes   = floatTypes + ", " + complexTypes
	numberTypes    = realTypes + ", " + complexTypes
	quantizedTypes = "qint8, quint8, qint32, qint16, quint16"

	indexAttr = "Tidx: {int32, int64} = DT_INT32"
)

// Roughly the nanoseconds that one element takes.
const (
	vectorCost         = 0.15 // a vector instruction or two, and the memory traffic
	vectorFunctionCost = 0.4  // a vectorised exponential or the like
	loopCost           = 0.8  // an operator in a Go loop
	divisionCost       = 4
	functionCost       = 20 // a call into package math
	seriesCost         = 200
)

// inexact is an element that has fractions.
type inexact interface{ tensor.Float | tensor.Complex }

// typeAttr declares the attribute T.
func typeAttr(types ...string) string { return "T: {" + strings.Join(types, ", ") + "}" }

// declare registers a signature for each of the ops, whose names are separated by spaces.
func declare(ops string, signature func(op *opmeta.Builder) *opmeta.Builder) {
	for op := range strings.FieldsSeq(ops) {
		opmeta.Register(signature(opmeta.Op(op)))
	}
}

// register adds an op's kernel for T. That for float32 also serves float16 and bfloat16.
func register[T any](op string, factory fallback.Factory) {
	registerAs(op, tensor.DTypeOf[T](), factory)
}

func registerAs(op string, dtype tensor.DType, factory fallback.Factory) {
	fallback.RegisterKernel(op, factory, fallback.TypeConstraint("T", dtype))
	if dtype == tensor.Float32 {
		fallback.RegisterKernel(op, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
	}
}

// shared is the factory of a kernel that is the same for every node.
func shared(kernel fallback.OpKernel) fallback.Factory {
	return func(*fallback.OpKernelConstruction) (fallback.OpKernel, error) { return kernel, nil }
}
