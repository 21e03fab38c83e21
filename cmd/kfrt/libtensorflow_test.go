//go:build libtensorflow

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLibtensorflowFlag(t *testing.T) {
	const model = "../../libtensorflow/testdata/exotic"
	run := []string{"run", model, "--input", "x=[3,1,2]", "--input", `json="{}"`, "--json"}
	require.Contains(t, fail(t, exitFailure, run...), "IsotonicRegression")
	require.Contains(t, fail(t, exitUsage, append(run, "--allow-op", "ReadFile")...), "need --libtensorflow")

	library := os.Getenv("KFRT_LIBTENSORFLOW")
	if library == "" {
		t.Skip("skipped without TensorFlow's C library: set KFRT_LIBTENSORFLOW to its path, or run make test-libtensorflow")
	}
	require.Contains(t, fail(t, exitFailure, append(run, "--libtensorflow", library)...), "DecodeProtoV2")
	flags := []string{"--libtensorflow", library, "--allow-op", "DecodeProtoV2"}
	require.Regexp(t, `-3,\s*-1.5,\s*-1.5`, succeed(t, append(run, flags...)...))
	require.Regexp(t, `(?s)fall back.*\S \(DecodeJSONExample\)`, succeed(t, append([]string{"show", model}, flags...)...))
}
