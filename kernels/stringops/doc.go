// Package stringops registers the ops on strings, and hashes.
package stringops
