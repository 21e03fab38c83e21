// Package badinput tests that kernels answer arbitrary, mostly malformed, inputs with a result or an error.
package badinput
