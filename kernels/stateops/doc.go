// Package stateops registers the ops that hold values or have effects: variables, tensor lists, tensor
// arrays, stacks, optionals, assertions and printing. Import it for its side effect. Gathers from and scatters
// into variables are in package indexops.
//
// A tensor list is a value: an op that changes one gives a new list. When nobody else holds the old one, as in a
// loop, it is changed in place, so a step takes constant time. A list or array is limited in size like one tensor.
package stateops
