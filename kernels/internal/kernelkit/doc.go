// Package kernelkit holds the small helpers that the op families share: reading integer arguments,
// checking shapes, and the sets of dtypes that kernels register for.
package kernelkit
