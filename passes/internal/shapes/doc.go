// Package shapes infers what can be known of a function's tensors before it runs.
//
// A size that is not known gets a symbol, which follows it through the function, so that two
// unknown sizes can still be known to be equal. Products of sizes are tracked too, and so are the
// elements of short integer vectors, which is how a shape survives being taken apart and put together
// again for a Reshape.
//
// A [Fact] about an output holds whenever that output is computed. It does not say that the node
// succeeds: where inputs contradict each other the node will fail, and any fact will do. Only
// constants and what the caller guarantees of the arguments are trusted, never the shapes that a file
// declares. An op with no rule here has outputs of which nothing is known.
package shapes
