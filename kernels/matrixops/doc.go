// Package matrixops registers matrix products and convolutions.
package matrixops
