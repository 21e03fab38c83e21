package simd

import (
	"strings"
	"testing"

	"github.com/klauspost/cpuid/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLookup(t *testing.T) {
	available := Available()
	assert.Equal(t, Scalar, available[len(available)-1].Name)
	for _, table := range available {
		found, err := Lookup(table.Name)
		require.NoError(t, err)
		assert.Same(t, table, found)
	}
	_, err := Lookup("mmx")
	assert.ErrorContains(t, err, `unknown instruction set "mmx"`)

	foreign := NEON
	if available[0].Name == NEON {
		foreign = AVX2
	}
	_, err = Lookup(foreign)
	assert.ErrorContains(t, err, "lacks instruction set")
}

func TestBestFollowsTheEnvironment(t *testing.T) {
	t.Setenv("KFRT_ISA", "")
	assert.Same(t, Available()[0], Best())
	t.Setenv("KFRT_ISA", Scalar)
	assert.Equal(t, Scalar, Best().Name)
}

func TestAnExtensionIsFoundOnlyWhereTheCPUHasIt(t *testing.T) {
	for name, feature := range extensions {
		base, _, _ := strings.Cut(name, "+")
		want, baseErr := Lookup(base)
		got, err := Lookup(name)
		if baseErr == nil && cpuid.CPU.Supports(feature) {
			assert.Same(t, want, got)
		} else {
			assert.ErrorContains(t, err, "lacks instruction set")
		}
	}
	_, err := Lookup(Scalar + "+vnni")
	assert.ErrorContains(t, err, "unknown instruction set")
}
