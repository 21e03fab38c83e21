// Package nnops registers the layers of neural networks other than products and convolutions.
package nnops
