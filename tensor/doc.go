// Package tensor holds dtypes, shapes and dense, row-major host tensors.
//
// # Ownership
//
// A tensor made by [New], [FromSlice], [FromBytes] or [Scalar] is a plain Go
// value. The garbage collector frees it, Retain and Release do nothing, and kfrt
// never writes to it.
//
// A tensor made by a [Pool] or by [Wrap] is counted. Its buffer goes back to its
// owner when the last reference is released, and a kernel that holds the only
// reference may overwrite it. Pooled memory is Go memory, so a reference that is
// never released costs a reuse and nothing else. A model's outputs may be counted:
// releasing them is an optional saving, after which neither they nor the slices
// taken from them may be used.
//
// # Aliasing and concurrency
//
// [Data], [Flat], [Tensor.Bytes] and [Tensor.Shape] return the tensor's own memory.
// Any number of goroutines may read, retain and release one tensor.
package tensor
