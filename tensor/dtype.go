package tensor

import (
	"slices"
	"strconv"
	"unsafe"
)

// DType is the type of a tensor's elements. The values are TensorFlow's.
type DType int32

// The dtypes that a tensor can hold.
const (
	Invalid    DType = 0
	Float32    DType = 1
	Float64    DType = 2
	Int32      DType = 3
	Uint8      DType = 4
	Int16      DType = 5
	Int8       DType = 6
	String     DType = 7
	Complex64  DType = 8
	Int64      DType = 9
	Bool       DType = 10
	BFloat16   DType = 14
	Uint16     DType = 17
	Complex128 DType = 18
	Float16    DType = 19
	Resource   DType = 20
	Variant    DType = 21
	Uint32     DType = 22
	Uint64     DType = 23
)

// The dtypes that only a few ops compute with. A quantized one holds the integers of its size, and an 8-bit float
// its bits.
const (
	QInt8        DType = 11
	QUint8       DType = 12
	QInt32       DType = 13
	QInt16       DType = 15
	QUint16      DType = 16
	Float8E5M2   DType = 24
	Float8E4M3FN DType = 25
)

// dtypeNames also names the dtypes that only appear in op signatures.
var dtypeNames = [...]string{
	"invalid", "float32", "float64", "int32", "uint8", "int16", "int8", "string", "complex64",
	"int64", "bool", "qint8", "quint8", "qint32", "bfloat16", "qint16", "quint16", "uint16",
	"complex128", "float16", "resource", "variant", "uint32", "uint64", "float8_e5m2",
	"float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2fnuz", "int4", "uint4",
}

const referenceSize = uint8(unsafe.Sizeof(any(nil)))

var dtypeSizes = [...]uint8{
	Bool: 1, Int8: 1, Uint8: 1, Int16: 2, Uint16: 2, Float16: 2, BFloat16: 2,
	Int32: 4, Uint32: 4, Float32: 4, Int64: 8, Uint64: 8, Float64: 8, Complex64: 8, Complex128: 16,
	String: referenceSize, Resource: referenceSize, Variant: referenceSize,
	QInt8: 1, QUint8: 1, QInt16: 2, QUint16: 2, QInt32: 4, Float8E5M2: 1, Float8E4M3FN: 1,
}

// ParseDType reads a dtype's name, or TensorFlow's "float", "double" or "half".
func ParseDType(name string) (DType, bool) {
	switch name {
	case "float":
		return Float32, true
	case "double":
		return Float64, true
	case "half":
		return Float16, true
	}
	if i := slices.Index(dtypeNames[:], name); i > 0 {
		return DType(i), true
	}
	return Invalid, false
}

// String returns the dtype's name, such as "float32".
func (d DType) String() string {
	if d < 0 || int(d) >= len(dtypeNames) {
		return "dtype(" + strconv.Itoa(int(d)) + ")"
	}
	return dtypeNames[d]
}

// Size returns the bytes that one element takes in memory, or 0 for a dtype that
// a tensor cannot hold.
func (d DType) Size() int {
	if uint32(d) >= uint32(len(dtypeSizes)) {
		return 0
	}
	return int(dtypeSizes[d])
}

// IsPlain reports whether elements are just bytes: numbers and booleans.
func (d DType) IsPlain() bool { return d.Size() != 0 && !d.holdsPointers() }

func (d DType) holdsPointers() bool { return d == String || d == Resource || d == Variant }

// Storage returns the integer dtype that holds the elements of a quantized dtype or an 8-bit float, and any
// other dtype as it is.
func (d DType) Storage() DType {
	switch d {
	case QInt8:
		return Int8
	case QUint8, Float8E5M2, Float8E4M3FN:
		return Uint8
	case QInt16:
		return Int16
	case QUint16:
		return Uint16
	case QInt32:
		return Int32
	default:
		return d
	}
}

// IsFloat reports whether d is a real floating-point type.
func (d DType) IsFloat() bool { return d == Float32 || d == Float64 || d == Float16 || d == BFloat16 }

// IsComplex reports whether d is a complex type.
func (d DType) IsComplex() bool { return d == Complex64 || d == Complex128 }

// IsInteger reports whether d is a signed or unsigned integer type.
func (d DType) IsInteger() bool {
	return d == Int32 || d == Int64 || d == Int16 || d == Int8 || d.IsUnsigned()
}

// IsUnsigned reports whether d is an unsigned integer type.
func (d DType) IsUnsigned() bool { return d == Uint8 || d == Uint16 || d == Uint32 || d == Uint64 }

// Constraints for generic kernels. They leave out [F16] and [BF16], on which Go's
// operators do not mean arithmetic.
type (
	// Signed is a signed integer element.
	Signed interface{ int8 | int16 | int32 | int64 }
	// Unsigned is an unsigned integer element.
	Unsigned interface {
		uint8 | uint16 | uint32 | uint64
	}
	// Integer is any integer element.
	Integer interface{ Signed | Unsigned }
	// Float is a floating-point element.
	Float interface{ float32 | float64 }
	// Complex is a complex element.
	Complex interface{ complex64 | complex128 }
	// Real is an ordered number.
	Real interface{ Integer | Float }
	// Number is an element with arithmetic.
	Number interface{ Real | Complex }
)

// DTypeOf returns the dtype whose elements are T, or Invalid. The elements of
// Variant and Resource are both any, for which it returns Variant.
func DTypeOf[T any]() DType {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *bool:
		return Bool
	case *F16:
		return Float16
	case *BF16:
		return BFloat16
	case *complex64:
		return Complex64
	case *complex128:
		return Complex128
	case *string:
		return String
	case *any:
		return Variant
	}
	return Invalid
}
