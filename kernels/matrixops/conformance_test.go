package matrixops_test

import (
	"testing"

	"github.com/kfrt/kfrt/internal/testing/conformance"
	_ "github.com/kfrt/kfrt/kernels/mathops" // for a residual that broadcasts
	_ "github.com/kfrt/kfrt/kernels/matrixops"
)

func TestConformance(t *testing.T) {
	conformance.Ops(t, "MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum",
		"Conv2D", "Conv3D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput")
}
