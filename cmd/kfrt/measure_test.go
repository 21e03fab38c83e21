package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBenchReport(t *testing.T) {
	cpuProfile := filepath.Join(t.TempDir(), "cpu.pprof")
	printed := succeed(t, "bench", digitsModel, "--duration", "10ms", "--json", "--batch", "3",
		"--threads", "1", "--isa", "scalar", "--concurrency", "2", "--cpuprofile", cpuProfile)
	var report map[string]any
	require.NoError(t, json.Unmarshal([]byte(printed), &report))
	for _, key := range []string{"median_ms", "p99_ms", "load_ms", "allocs_per_call", "peak_rss_bytes", "calls_per_second"} {
		assert.IsType(t, 0.0, report[key], key)
	}
	assert.Equal(t, "scalar", report["isa"])
	assert.Equal(t, map[string]any{"image": "float32[3,8,8,1]"}, report["inputs"])
	assert.GreaterOrEqual(t, report["calls"], 2.0)
	assert.GreaterOrEqual(t, report["p99_ms"], report["median_ms"])
	if runtime.GOOS == "linux" {
		assert.Greater(t, report["peak_rss_bytes"], 1e6)
	}
	assert.FileExists(t, cpuProfile)
}

func TestRandomInputs(t *testing.T) {
	for _, dtype := range []string{"DT_STRING", "DT_BOOL", "DT_INT64", "DT_HALF", "DT_COMPLEX64"} {
		assert.Contains(t, succeed(t, "bench", echoModel(t, dtype), "--duration", "0", "--shape", "x=2,3"), "[2,3]")
	}
	assert.Contains(t, fail(t, exitFailure, "bench", echoModel(t, "DT_FLOAT", 1<<30)), "ResourceExhausted")
}

func TestSamplesAreBounded(t *testing.T) {
	made := 0
	c := caller{once: func() error { made++; return nil }, samples: make([]time.Duration, 0, 1)}
	require.NoError(t, c.callFor(time.Millisecond))
	assert.Equal(t, made, c.calls)
	assert.Len(t, c.samples, 1)
}

func TestProfileAndTrace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	printed := succeed(t, "profile", digitsModel, "--input", sevenInput, "--duration", "0", "--no-optimize", "--top", "1", "--trace", path)
	assert.Regexp(t, `% +\d+\.\d +2 +Conv2D\n`, printed, "two convolutions, with their GFLOP/s")
	assert.Contains(t, printed, "more nodes")

	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var trace struct{ TraceEvents []chromeEvent }
	require.NoError(t, json.Unmarshal(data, &trace))
	named := map[int]bool{}
	var ops []string
	for _, event := range trace.TraceEvents {
		if event.Phase == phaseMetadata {
			named[event.Thread] = true
			continue
		}
		assert.True(t, named[event.Thread])
		ops = append(ops, event.Name)
	}
	assert.Contains(t, ops, "ArgMax")
}
