// Package translate turns an ONNX model into one of kfrt's functions.
//
// Each node becomes TensorFlow's ops where they mean the same, and those of package onnxops where none does.
// Composite ops, such as the norms and attention, are spelled out as the fusion passes expect. A convolution is a
// channels-last one between two transposes, which the layout pass then removes. Subgraphs become functions, and
// the model's own functions are inlined.
//
// The files that are named after families of ops hold their definitions. Package emit, with which those are
// written, tells how they fail.
package translate

import (
	_ "github.com/kfrt/kfrt/kernels/arrayops"  // registers its ops
	_ "github.com/kfrt/kfrt/kernels/indexops"  // registers its ops
	_ "github.com/kfrt/kfrt/kernels/linalgops" // registers its ops
	_ "github.com/kfrt/kfrt/kernels/mathops"   // registers its ops
	_ "github.com/kfrt/kfrt/kernels/matrixops" // registers its ops
	_ "github.com/kfrt/kfrt/kernels/nnops"     // registers its ops
	_ "github.com/kfrt/kfrt/kernels/onnxops"   // registers its ops
	_ "github.com/kfrt/kfrt/kernels/randomops" // registers its ops
	_ "github.com/kfrt/kfrt/kernels/signalops" // registers its ops
	_ "github.com/kfrt/kfrt/kernels/stateops"  // registers its ops
	_ "github.com/kfrt/kfrt/kernels/stringops" // registers its ops
)
