package lookupops_test

import (
	"testing"

	"github.com/kfrt/kfrt/internal/testing/conformance"
	_ "github.com/kfrt/kfrt/kernels/arrayops"
	_ "github.com/kfrt/kfrt/kernels/lookupops"
)

func TestConformance(t *testing.T) {
	conformance.Ops(t, "HashTableV2", "InitializeTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2")
}
