// Package quantops holds the ops of quantised models: conversions between floats and integers, products and
// convolutions of 8-bit integers, and the layers that the quantising passes make. Package internal/fused defines them.
package quantops
