// Package randomops registers random number generators.
package randomops
