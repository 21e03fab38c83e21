// Package graph is kfrt's intermediate representation: one mutable form for GraphDefs and for the
// bodies of functions, with its import, export and printing.
//
// # Graphs, functions and libraries
//
// A [Graph] is a set of uniquely named nodes. A [Node] has an op, attributes, data inputs, each an
// [Output] of another node, and control inputs, which only order it. Every edge is known at both
// ends, so a rewrite costs only what it touches.
//
// A [Function] is a graph with arguments (_Arg nodes), results (_Retval nodes) and control results,
// the side effects that a call waits for. Results of both kinds are ordinary nodes with ordinary
// edges, so a rewrite needs no special case for them. [Graph.Prune] makes a function of the part of
// a graph between some feeds and fetches.
//
// Every graph belongs to a [Library], which holds op signatures, limits and the functions that
// nodes can call. It imports a function only when asked for it.
//
// # Unknown ops and generic functions
//
// Import checks only that names resolve, because files are full of ops that never run.
// [Function.Verify] checks the rest. In a FunctionDef, inputs name outputs instead of counting them.
// Where such a name has no position, because the op is unknown or the length of a list depends on a
// generic function's attributes, the node is symbolic (see [Node.IsSymbolic]) and keeps the name.
//
// # Ownership and concurrency
//
// Import shares memory with the messages it reads, export shares memory with the graph, and clones
// share attributes and constants. None of these may be modified afterwards. Any number of goroutines
// may read, clone or prune a graph that nobody is changing. A Library is safe for concurrent use.
package graph
