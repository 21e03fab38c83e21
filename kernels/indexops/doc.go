// Package indexops registers the ops whose indices are data: gathers and scatters on tensors and variables,
// segment reductions, searching, counting and finding unique values. Import it for its side effect.
//
// Every index is checked before anything is written, so a failed scatter leaves its variable as it was.
package indexops
