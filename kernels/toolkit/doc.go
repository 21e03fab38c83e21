// Package toolkit gives anyone's kernel the loops that the built-in ones run on, for the instruction set that
// the model was loaded with.
//
//	To                                       Use
//	compute on slices of float32             Math
//	write an op whose inputs broadcast       Elementwise
//	slice, transpose, reverse or broadcast   View and Copy
//	multiply by weights, with an epilogue    Dense and Product
//
// # Where each may be used
//
// What takes a construction belongs in the factory, and what takes a context in Compute. The rest, which is all
// of [Math] and [Product.RunSerial], needs neither and so also serves the body of a parallel loop.
//
// # Mistakes
//
// A shape that a model got wrong is an error. Slices whose lengths do not agree are the kernel's own mistake,
// and panic, which the engine reports as an Internal error of the call. Nothing here touches memory outside
// the slices and tensors that it is given.
package toolkit
