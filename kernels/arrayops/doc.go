// Package arrayops registers the ops that describe, make and rearrange tensors without looking at their
// values: shapes, slices, joins, padding, transposition and diagonals. Import it for its side effect.
//
// Each op takes every dtype that its signature allows. A reshape, and a slice whose elements lie next to each
// other, share the input's memory.
package arrayops
