// Package mathops registers elementwise arithmetic, comparisons, activations, special functions, casts,
// reductions and scans. Import it for its side effect.
//
// Warm calls allocate nothing, reuse an input's memory when nobody else holds it, and share large tensors
// among the host's threads. float32 runs on the host's vector instructions. float16 and bfloat16 are
// computed in float32 and rounded once.
package mathops
