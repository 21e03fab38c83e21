// Package indexops registers the ops that gather, scatter, search and segment by index.
package indexops
