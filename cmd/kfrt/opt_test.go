package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOptWritesAGraphThatRuns(t *testing.T) {
	for _, name := range []string{"frozen.pb", "frozen.pbtxt"} {
		path := filepath.Join(t.TempDir(), name)
		succeed(t, "opt", digitsModel, "-o", path)
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotContains(t, string(data), "_Kfrt")
		assert.Contains(t, succeed(t, "run", path, "--input", strings.TrimPrefix(sevenInput, "image=")), "[7]")
	}
}

func TestOptFreezesVariablesInsideLoops(t *testing.T) {
	model := filepath.Join(unpack(t, "saved/keras3_lstm"), "model")
	printed := succeed(t, "opt", model)
	assert.Contains(t, printed, "While(")
	assert.NotContains(t, printed, "VarHandleOp")
}

func TestOptNotesWhatAGraphDefLoses(t *testing.T) {
	model := filepath.Join(unpack(t, "saved/module_mutable_table"), "model")
	var notes strings.Builder
	require.Zero(t, execute([]string{"opt", model, "-o", filepath.Join(t.TempDir(), "g.pb")}, io.Discard, &notes), &notes)
	assert.Regexp(t, `input keys +is the tensor serving_default_keys:0`, notes.String())
	assert.Contains(t, notes.String(), "will start empty")
}

func TestOptPrintsAndDraws(t *testing.T) {
	assert.Contains(t, succeed(t, "opt", digitsModel, "--passes", ""), "Conv2D(", "the functions that are called")
	assert.Regexp(t, `(?s)// after inline\n.*// after fold-constants\n`,
		succeed(t, "opt", digitsModel, "--passes", "inline,fold-constants", "--print-after-each"))
	assert.Contains(t, succeed(t, "opt", digitsModel, "--dot"), "digraph")
	assert.Contains(t, fail(t, exitFailure, "opt", digitsModel, "--passes", "polish"), "polish")
}

func TestLoweringReallyLowers(t *testing.T) {
	folder := unpack(t, "flow/text_graphs")
	model := filepath.Join(folder, "functional_lowered.pbtxt")
	assert.NotContains(t, succeed(t, "opt", model, "--print"), "NextIteration")
	assert.Contains(t, succeed(t, "opt", model, "--passes", "lower-functional-ops", "--print"), "NextIteration")

	run := []string{"run", model, "--inputs", filepath.Join(folder, "1.in.npz")}
	assert.Equal(t, succeed(t, run...), succeed(t, append(run, "--passes", "lower-functional-ops")...))
}
