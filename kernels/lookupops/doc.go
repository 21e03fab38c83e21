// Package lookupops registers lookup tables.
package lookupops
