// Package stateops registers variables, tensor lists, tensor arrays and assertions.
package stateops
