package stringops_test

import (
	"testing"

	"github.com/kfrt/kfrt/internal/testing/conformance"
	_ "github.com/kfrt/kfrt/kernels/stringops"
)

func TestConformance(t *testing.T) { conformance.Ops(t) }
