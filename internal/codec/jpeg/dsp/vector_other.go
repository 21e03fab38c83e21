//go:build !(amd64 || arm64) || noasm

package dsp

var vectorKernels Kernels
