// Package matrixops registers matrix products and convolutions, and the fused ops that are built on them.
//
// float32 runs on the vector kernels, with constant weights packed once; the half types go through float32;
// the other dtypes use plain loops.
package matrixops
