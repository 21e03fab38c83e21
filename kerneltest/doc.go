// Package kerneltest tests and benchmarks one op at a time, with no graph.
//
//	kerneltest.Op("LeakyRelu", tensor.Vector[float32](-2, 3)).
//		Attr("alpha", 0.5).
//		Expect(t, tensor.Vector[float32](-1, 3))
//
// # What a test checks
//
// [Call.Expect], [Call.ExpectError] and [Call.Run] run the op on every instruction set of the machine, with
// one, two and three threads. In each setting it runs twice: on inputs that are shared, which it must leave
// as they are, and on inputs that it may overwrite. Fresh memory is full of junk, so that an element the
// kernel forgets to write shows. A buffer that is not returned fails the test, and so does a panic.
//
// # State
//
// Each of those runs has resources of its own. Calls that share a variable or a table run once each, in one
// environment: see [NewEnvironment] and [Call.In].
package kerneltest
