// Package quantops holds the ops of quantised models: conversions between floats and integers, and products and
// convolutions of 8-bit integers. Package internal/fused defines them.
package quantops
