// Package sparseops registers the ops on sparse and ragged tensors, and the feature crosses. Import it for its
// side effect.
//
// A sparse tensor is three dense ones: a matrix with the coordinates of each entry, the entries' values, and the
// shape. A ragged tensor is its flat values and, for each ragged axis, the row splits: the offsets at which
// the rows start, and then the end of the last. Both are checked before they are used.
package sparseops
