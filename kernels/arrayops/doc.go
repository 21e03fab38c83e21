// Package arrayops registers the ops that make, reshape and move tensors.
package arrayops
