package imageops_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	_ "github.com/kfrt/kfrt/kernels/arrayops"
	_ "github.com/kfrt/kfrt/kernels/imageops"
	_ "github.com/kfrt/kfrt/kernels/matrixops"
)

// The other families are linked only for the fused convolutions, and run their own suites.
func TestConformance(t *testing.T) {
	isOurs := regexp.MustCompile(`Resize|ScaleAndTranslate|Image|Suppression|Decode|Encode|Jpeg|HSV|Adjust|Draw|FusedPad`).MatchString
	conformance.Ops(t, slices.DeleteFunc(fallback.Default().Ops(), func(op string) bool { return !isOurs(op) })...)
}
