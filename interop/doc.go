// Package interop converts between tensors and the forms that Go programs keep data in:
// nested slices, JSON, gonum's matrices and vectors, and images.
//
// Each function says whether its result shares memory with its argument. A result that shares a
// model's output is valid until that output is released.
package interop
