package imageops_test

import (
	"testing"

	"github.com/kfrt/kfrt/internal/conformance"
	_ "github.com/kfrt/kfrt/kernels/arrayops"
	_ "github.com/kfrt/kfrt/kernels/imageops"
	_ "github.com/kfrt/kfrt/kernels/matrixops"
)

func TestConformance(t *testing.T) { conformance.Ops(t) }
