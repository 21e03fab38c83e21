// Package kernels links every op family. A host that wants a small binary imports only the families it needs.
package kernels

import (
	_ "github.com/kfrt/kfrt/kernels/arrayops"     // registers its ops
	_ "github.com/kfrt/kfrt/kernels/compositeops" // registers its ops
	_ "github.com/kfrt/kfrt/kernels/imageops"     // registers its ops
	_ "github.com/kfrt/kfrt/kernels/indexops"     // registers its ops
	_ "github.com/kfrt/kfrt/kernels/linalgops"    // registers its ops
	_ "github.com/kfrt/kfrt/kernels/lookupops"    // registers its ops
	_ "github.com/kfrt/kfrt/kernels/mathops"      // registers its ops
	_ "github.com/kfrt/kfrt/kernels/matrixops"    // registers its ops
	_ "github.com/kfrt/kfrt/kernels/nnops"        // registers its ops
	_ "github.com/kfrt/kfrt/kernels/onnxops"      // registers its ops
	_ "github.com/kfrt/kfrt/kernels/parseops"     // registers its ops
	_ "github.com/kfrt/kfrt/kernels/quantops"     // registers its ops
	_ "github.com/kfrt/kfrt/kernels/randomops"    // registers its ops
	_ "github.com/kfrt/kfrt/kernels/signalops"    // registers its ops
	_ "github.com/kfrt/kfrt/kernels/sparseops"    // registers its ops
	_ "github.com/kfrt/kfrt/kernels/stateops"     // registers its ops
	_ "github.com/kfrt/kfrt/kernels/stringops"    // registers its ops
)
