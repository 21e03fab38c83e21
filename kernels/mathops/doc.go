// Package mathops registers elementwise arithmetic, activations, casts and reductions.
package mathops
