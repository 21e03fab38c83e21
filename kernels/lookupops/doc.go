// Package lookupops registers lookup tables: static, mutable and dense, in their TensorFlow 1, TensorFlow 2
// and anonymous forms.
//
// A table is shared under its shared_name, or else its node's name, so that a model's init op and its
// signatures reach the same one. Any number of calls may use a table at once.
//
// TensorFlow leaves the order of an export open. Here it is that of insertion, as long as nothing has been
// removed. A dense table imports TensorFlow's array of buckets, and exports only the occupied ones.
package lookupops
