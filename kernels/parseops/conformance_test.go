package parseops_test

import (
	"testing"

	"github.com/kfrt/kfrt/internal/testing/conformance"
	_ "github.com/kfrt/kfrt/kernels/parseops"
)

func TestConformance(t *testing.T) { conformance.Ops(t) }
