package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePageIsCurrent(t *testing.T) {
	committed, err := os.ReadFile("../../../docs/onnx-ops.md")
	require.NoError(t, err)
	require.Equal(t, string(page()), string(committed), "run go generate ./onnx")
}
