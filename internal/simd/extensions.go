package simd

import (
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// The instruction sets with an extension for 8-bit products. Each has the table of its base, and is never the default.
const (
	AVX2VNNI   = AVX2 + "+vnni"
	AVX512BW   = AVX512 + "+bw"
	AVX512VNNI = AVX512 + "+vnni"
)

var extensions = map[string]cpuid.FeatureID{AVX2VNNI: cpuid.AVXVNNI, AVX512BW: cpuid.AVX512BW, AVX512VNNI: cpuid.AVX512VNNI}

// baseOf takes from a name the extension that it has, if this CPU has it too.
func baseOf(name string) string {
	base, _, isExtended := strings.Cut(name, "+")
	if !isExtended {
		return name
	}
	if feature, isKnown := extensions[name]; isKnown && cpuid.CPU.Supports(feature) {
		return base
	}
	return name
}
