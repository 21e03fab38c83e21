// Package opmeta describes ops: their signatures, and the attribute values that
// nodes give them.
//
// # Signatures
//
// [Op] starts a signature in TensorFlow's REGISTER_OP language, and [Register]
// adds it to the default [Registry]. An input or output is one of
//
//	x: float            a fixed type
//	x: T                the type in attribute T, or one tensor per type if T is a list(type)
//	x: N * T            N tensors of one type
//	x: Ref(T)           a reference to a variable's tensor
//
// and an attribute is "name: TYPE", then optionally ">= MINIMUM" and "= DEFAULT".
// TYPE is string, int, float, bool, type, shape, tensor or func; a set of allowed
// strings or types such as {'SAME', 'VALID'} or {float, int32}; a family of types
// (numbertype, realnumbertype, quantizedtype); or list(TYPE). The minimum of a
// list bounds its length.
//
// # Ownership and concurrency
//
// An attribute's value is a protobuf message that is never modified once made, so
// nodes and signatures share them freely. [Attrs.Get] and [Value] convert to and from
// Go's types. A registered [Meta] is read-only, and a Registry is safe for concurrent use.
package opmeta
