// Package scatter combines rows of one tensor into rows of another, by assignment or arithmetic. It is the
// loop behind the scatters, the segment reductions, the bin counts and the updates of variables.
//
// Threads share out the destination, never the list of rows, so each element sees its updates in order and
// the result does not depend on the number of threads.
package scatter
