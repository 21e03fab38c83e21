package main

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/tensor"
)

const (
	digitsModel = "../../examples/digits/model"
	sevenInput  = "image=../../examples/digits/seven.png"
)

// succeed runs a command line and returns what it prints.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	require.Zero(t, execute(args, &stdout, &stderr), "%q: %s", args, &stderr)
	return stdout.String()
}

// fail runs a command line and returns its complaint.
func fail(t *testing.T, exitStatus int, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	require.Equal(t, exitStatus, execute(args, io.Discard, &stderr), "%q: %s", args, &stderr)
	return stderr.String()
}

func tempFile(t *testing.T, name string, write func(io.Writer) error) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, writeFile(path, write))
	return path
}

func textFile(t *testing.T, name, text string) string {
	return tempFile(t, name, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func arrayFile(t *testing.T, array *tensor.Tensor) string {
	return tempFile(t, "array.npy", func(w io.Writer) error { return tensor.WriteNPY(w, array) })
}

// echoModel writes a graph whose output y is its input x. With no dims, any shape will do.
func echoModel(t *testing.T, dtype string, dims ...int) string {
	shape := "unknown_rank: true"
	if dims != nil {
		shape = ""
		for _, size := range dims {
			shape += fmt.Sprintf("dim { size: %d } ", size)
		}
	}
	return textFile(t, "echo.pbtxt", fmt.Sprintf(`
		node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: %s } } attr { key: "shape" value { shape { %s } } } }
		node { name: "y" op: "Identity" input: "x" attr { key: "T" value { type: %[1]s } } }`, dtype, shape))
}

func graphWithOp(t *testing.T, op string) string {
	return textFile(t, "op.pbtxt", `
		node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
		node { name: "y" op: "`+op+`" input: "x" }`)
}

// echo returns, as JSON, the tensor that a model gets for an input.
func echo(t *testing.T, model, input string, flags ...string) string {
	t.Helper()
	var outputs map[string]json.RawMessage
	printed := succeed(t, append([]string{"run", model, "--input", input, "--output", "y", "--json"}, flags...)...)
	require.NoError(t, json.Unmarshal([]byte(printed), &outputs))
	return string(outputs["y"])
}

// unpack extracts a recorded suite, and returns its folder.
func unpack(t *testing.T, suite string) string {
	archive, err := zip.OpenReader("../../testdata/cases/" + suite + ".zip")
	require.NoError(t, err)
	defer archive.Close()
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, archive))
	return folder
}

func TestWrongUsage(t *testing.T) {
	for _, args := range [][]string{
		{}, {"frobnicate"}, {"run"}, {"run", "a", "b"}, {"run", "m", "--nonsense"}, {"run", "m", "--threads", "-1"},
		{"run", "m", "--input", "x=1", "--input", "x=2"}, {"run", "m", "--pixel-range", "1"},
		{"bench", "m", "--concurrency", "0"}, {"bench", digitsModel, "--shape", "image"}, {"ops", "--names", "--markdown"},
	} {
		assert.Contains(t, strings.ToLower(fail(t, exitUsage, args...)), "usage")
	}
}

func TestErrorsSayWhatTheModelExpects(t *testing.T) {
	for _, c := range []struct{ flag, value, want string }{
		{"--input", "picture=1", "image"},
		{"--input", "image=[[1]]", "[?,8,8,1]"},
		{"--input", `image="a"`, "float32[?,8,8,1]"},
		{"--input", "image=" + arrayFile(t, tensor.Vector[int32](1)), "float32"},
		{"--input", "image=absent.png", `kfrt: NotFound: "absent.png"`},
		{"--signature", "other", "serving_default"},
		{"--tags", "train", "serve"},
		{"--isa", "mmx", "scalar"},
		{"--threads", "1", "image"},
	} {
		assert.Contains(t, fail(t, exitFailure, "run", digitsModel, c.flag, c.value), c.want)
	}
	assert.Contains(t, fail(t, exitFailure, "run", digitsModel, "--input", sevenInput, "--output", "class"), "probabilities")
}

func TestTextFromAModelStaysText(t *testing.T) {
	model := graphWithOp(t, `Op\033[2J`)
	assert.NotContains(t, succeed(t, "show", model), "\033")
	assert.NotContains(t, fail(t, exitFailure, "run", model, "--input", "1"), "\033")
	assert.NotContains(t, succeed(t, "run", echoModel(t, "DT_STRING"), "--input", `"\u001b[2J"`), "\033")
}

func TestShow(t *testing.T) {
	shown := succeed(t, "show", digitsModel)
	for _, want := range []string{"signature serving_default", `image +float32\[\?,8,8,1\]`, "Conv2D ×2", "missing +none"} {
		assert.Regexp(t, want, shown)
	}
	assert.Regexp(t, "missing +Mystery", succeed(t, "show", graphWithOp(t, "Mystery")))
	assert.Contains(t, succeed(t, "show", filepath.Join(unpack(t, "saved/v1_tag_sets"), "model")), "also has --tags train")
}

func TestListings(t *testing.T) {
	assert.Contains(t, succeed(t, "version"), hostctx.ISAs()[0])
	assert.Contains(t, succeed(t, "passes"), "lower-functional-ops")
	assert.Contains(t, succeed(t, "ops", "--names"), "\nConv2D\n")
	assert.Contains(t, succeed(t, "ops"), "AddN(inputs: N * T) -> (sum: T)")
	assert.Contains(t, succeed(t, "ops", "MatMul"), "transpose_a: bool = false")
	assert.Contains(t, fail(t, exitFailure, "ops", "conv2d"), "did you mean Conv2D")
}

func TestTheOpsPageIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../docs/ops.md")
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(string(page), "\r", ""), succeed(t, "ops", "--markdown"), "run `make generate`")
}

func TestWriteFileIsAllOrNothing(t *testing.T) {
	path := textFile(t, "kept", "before")
	broken := errors.New("broken")
	require.ErrorIs(t, writeFile(path, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return broken
	}), broken)
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "before", string(kept))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}
