package stateops

import (
	"testing"

	"github.com/kfrt/kfrt/internal/testing/conformance"
	_ "github.com/kfrt/kfrt/kernels/arrayops" // the cases pack lists, and zero them
)

// The suites in testdata/cases/flow, which the root package runs, hold most of this family's cases.
func TestConformance(t *testing.T) {
	conformance.Ops(t, "AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp", "CountUpTo", "ResourceCountUpTo",
		"TemporaryVariable", "StackV2", "OptionalFromValue", "TensorListPushBackBatch", "TensorListConcatLists", "TensorListConcat",
		"TensorListScatter")
}
