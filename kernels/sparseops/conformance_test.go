package sparseops

import (
	"testing"

	"github.com/kfrt/kfrt/internal/conformance"
)

func TestConformance(t *testing.T) { conformance.Ops(t) }
