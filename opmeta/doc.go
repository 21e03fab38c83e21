// Package opmeta is the one home of what is known about an op: its signature, the shapes of its
// outputs, its cost and its traits. It also holds the attribute values that nodes give ops.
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
// # Shapes, costs and traits
//
// Passes fuse only what they know the shape of, so an op whose outputs are a mystery costs the fusions
// after it. The common cases take one word:
//
//	opmeta.Op("SoftShrink").Input("x: T").Output("y: T").Attr("T: type").Elementwise()
//	opmeta.Op("Normalize").Input("x: T", "axis: int32").Output("y: T").Attr("T: type").SameShapeAs(0)
//
// Any other op gives [Builder.Shape] a function from the [Fact] of each input to that of an output. A size
// in a fact is a [Dim]: a number, or a symbol that stands for a size which only a call will tell. Passing a
// symbol on is what lets a pass see that two batches are equal.
//
// [Builder.Cost] tells the executor whether a node is worth another core, and [Builder.Traits] makes
// promises that allow rewrites.
//
// # Ownership and concurrency
//
// An attribute's value is a protobuf message that is never modified once made, so
// nodes and signatures share them freely. [Attrs.Get] and [Value] convert to and from
// Go's types. A registered [Meta] is read-only, and a Registry is safe for concurrent use.
package opmeta
