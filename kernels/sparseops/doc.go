// Package sparseops registers the ops on sparse and ragged tensors.
package sparseops
