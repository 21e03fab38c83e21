// Package linalgops registers matrix decompositions and solvers.
package linalgops
