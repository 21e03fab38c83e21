package quantops

import (
	"testing"

	"github.com/kfrt/kfrt/internal/testing/conformance"
)

func TestConformance(t *testing.T) { conformance.Ops(t) }
