// Package linalgops registers matrix solvers and factorisations. Import it for its side effect.
//
// Each op works on the last two axes of its inputs, and shares the batch among the host's threads. Matrices
// are widened to float64 or complex128. Real ones are factored by gonum's LAPACK, and complex ones, which that
// lacks, by textbook methods. Where the mathematics leaves a choice, such as the sign of an eigenvector, the
// result may differ from TensorFlow's.
package linalgops
