package mathops

import (
	"math/bits"
	"unsafe"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	declareCommutative("BitwiseAnd BitwiseOr BitwiseXor", integerTypes)
	declareBinary("LeftShift RightShift", integerTypes)
	declareUnary("Invert", integerTypes)
	opmeta.Register(opmeta.Op("PopulationCount").Input("x: T").Output("y: uint8").Attr(typeAttr(integerTypes)).Traits(infallible))
	opmeta.Register(opmeta.Op("LogicalNot").Input("x: bool").Output("y: bool").Traits(infallible))
	declare("LogicalAnd LogicalOr", func(op *opmeta.Builder) *opmeta.Builder {
		return op.Input("x: bool", "y: bool").Output("z: bool").Commutative().Traits(infallible)
	})

	registerBitwise[int8]()
	registerBitwise[int16]()
	registerBitwise[int32]()
	registerBitwise[int64]()
	registerBitwise[uint8]()
	registerBitwise[uint16]()
	registerBitwise[uint32]()
	registerBitwise[uint64]()
	// Booleans are read as bytes, which need no branches.
	fallback.RegisterKernel("LogicalAnd", shared(&broadcast.Binary[uint8, uint8]{Vectors: and[uint8], Cost: loopCost}))
	fallback.RegisterKernel("LogicalOr", shared(&broadcast.Binary[uint8, uint8]{Vectors: or[uint8], Cost: loopCost}))
	fallback.RegisterKernel("LogicalNot", shared(&unary[bool, bool]{not, loopCost}))
}

func registerBitwise[T tensor.Integer]() {
	registerBinary("BitwiseAnd", loopCost, and[T])
	registerBinary("BitwiseOr", loopCost, or[T])
	registerBinary("BitwiseXor", loopCost, xor[T])
	registerBinary("LeftShift", loopCost, shiftLeft[T])
	registerBinary("RightShift", loopCost, shiftRight[T])
	registerUnary("Invert", loopCost, invert[T])
	registerUnary("PopulationCount", loopCost, countOnes[T])
}

func bitWidth[T tensor.Integer]() T { return T(8 * unsafe.Sizeof(T(0))) }

func and[T tensor.Integer](dst, x, y []T) {
	for i := range dst {
		dst[i] = x[i] & y[i]
	}
}

func or[T tensor.Integer](dst, x, y []T) {
	for i := range dst {
		dst[i] = x[i] | y[i]
	}
}

func xor[T tensor.Integer](dst, x, y []T) {
	for i := range dst {
		dst[i] = x[i] ^ y[i]
	}
}

// shiftLeft and shiftRight clamp the distance, as TensorFlow does.
func shiftLeft[T tensor.Integer](dst, x, y []T) {
	most := bitWidth[T]() - 1
	for i := range dst {
		dst[i] = x[i] << min(max(y[i], 0), most)
	}
}

func shiftRight[T tensor.Integer](dst, x, y []T) {
	most := bitWidth[T]() - 1
	for i := range dst {
		dst[i] = x[i] >> min(max(y[i], 0), most)
	}
}

func invert[T tensor.Integer](dst, x []T) {
	for i, v := range x {
		dst[i] = ^v
	}
}

func countOnes[T tensor.Integer](dst []uint8, x []T) {
	signExtension := 64 - uint(bitWidth[T]())
	for i, v := range x {
		dst[i] = uint8(bits.OnesCount64(uint64(v) << signExtension))
	}
}

func not(dst, x []bool) {
	for i, v := range x {
		dst[i] = !v
	}
}
