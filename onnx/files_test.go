package onnx_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// external is y = w, whose two floats lie 4 bytes into another file.
func external(location string) string {
	return output("y") + node("y", "Identity", "w") + fmt.Sprintf(`initializer {name: "w" data_type: FLOAT dims: 2 data_location: 1
		external_data {key: "location" value: %q} external_data {key: "offset" value: "4"}}`, location)
}

const weights = "head\x00\x00\x80\x3f\x00\x00\x00\x40"

// folderWith writes files into a new folder.
func folderWith(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return folder
}

func TestAModelIsFoundByNameContentsOrFolder(t *testing.T) {
	file := string(modelFile(t, external("data/w.bin")))
	folder := folderWith(t, map[string]string{"7/model.onnx": file, "7/unnamed": file, "7/data/w.bin": weights})
	for _, name := range []string{"7/model.onnx", "7/unnamed", "7", "."} {
		fromDisk, err := kfrt.Load(filepath.Join(folder, name))
		require.NoError(t, err, name)
		fromFS, err := kfrt.LoadFS(os.DirFS(folder), name)
		require.NoError(t, err, name)
		for _, model := range []*kfrt.Model{fromDisk, fromFS} {
			assert.Equal(t, []float32{1, 2}, floatsOf(t, model, nil), name)
			assert.NoError(t, model.Close())
		}
	}
}

func TestExternalDataStaysInsideTheFolder(t *testing.T) {
	folder := folderWith(t, map[string]string{"outside.bin": weights, "m/short.bin": weights[:8]})
	codes := map[string]status.Code{
		"../outside.bin": status.PermissionDenied, `..\outside.bin`: status.PermissionDenied, "/outside.bin": status.PermissionDenied,
		"absent.bin": status.NotFound, "short.bin": status.DataLoss,
	}
	if os.Symlink("../outside.bin", filepath.Join(folder, "m/link.bin")) == nil {
		codes["link.bin"] = status.PermissionDenied
	}
	path := filepath.Join(folder, "m/model.onnx")
	for location, code := range codes {
		require.NoError(t, os.WriteFile(path, modelFile(t, external(location)), 0o644))
		_, err := kfrt.Load(path)
		assert.Equal(t, code, status.CodeOf(err), "%s: %v", location, err)
		assert.ErrorContains(t, err, `tensor "w"`)
	}
}

func TestBadFilesAreExplained(t *testing.T) {
	xy := input("x", "FLOAT", 2) + output("y")
	loop := `attribute {name: "nodes_modes" type: STRINGS strings: "BRANCH_LEQ"} attribute {name: "nodes_values" type: FLOATS floats: 0}`
	for _, name := range strings.Fields("treeids nodeids featureids truenodeids falsenodeids") {
		loop += fmt.Sprintf(`attribute {name: "nodes_%s" type: INTS ints: 0}`, name)
	}
	for want, data := range map[string][]byte{
		"Git LFS pointer":                  []byte("version https://git-lfs.github.com/spec/v1\n"),
		"a web page":                       []byte("<!DOCTYPE html>"),
		"has no graph":                     nil,
		"is part of a cycle":               modelFile(t, xy+node("y", "Neg", "z")+node("z", "Neg", "y")),
		`nothing defines the value "z"`:    modelFile(t, xy+node("y", "Neg", "z")),
		`value "y" is defined twice`:       modelFile(t, xy+node("y", "Neg", "x")+node("y", "Abs", "x")),
		"input 1, B, is missing":           modelFile(t, xy+node("y", "Add", "x")),
		`attribute "new" is not supported`: modelFile(t, xy+node("y", "Relu", "x", `attribute {name: "new" type: INT}`)),
		`"axis" must be of type INT`:       modelFile(t, xy+node("y", "Softmax", "x", `attribute {name: "axis" type: FLOAT}`)),
		"needs 8 bytes, but there are 3":   modelFile(t, output("y")+`initializer {name: "y" data_type: FLOAT dims: 2 raw_data: "abc"}`),
		"float8e5m2 is not supported":      modelFile(t, input("x", "FLOAT8E5M2")+output("x")),
		"the newest known is":              modelFile(t, xy+node("y", "Neg", "x"), "opset_import {version: 999}"),
		"a function calls itself": modelFile(t, xy+node("y", "F", "x", `domain: "d"`),
			`functions {name: "F" domain: "d" input: "x" output: "y" `+node("y", "F", "x", `domain: "d"`)+"}"),
		"a tree has a cycle": modelFile(t, xy+node("y", "TreeEnsembleRegressor", "x", `domain: "ai.onnx.ml"`, loop),
			`opset_import {domain: "ai.onnx.ml" version: 1}`),
	} {
		_, err := loadBytes(t, data)
		assert.ErrorContains(t, err, want)
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	file := modelFile(t, scaling)
	for length := range file {
		_, err := loadBytes(t, file[:length])
		require.Equal(t, status.DataLoss, status.CodeOf(err), "%d bytes: %v", length, err)
		require.ErrorContains(t, err, "m.onnx")
	}
}

func TestTheLimitsHold(t *testing.T) {
	// Each function calls the next twice, so 2⁴⁰ nodes would be inlined.
	var doubling []string
	for level := range 40 {
		next := fmt.Sprintf("F%d", level+1)
		doubling = append(doubling, fmt.Sprintf(`functions {name: "F%d" input: "x" output: "y" %s}`, level, node("t", next, "x")+node("y", next, "t")))
	}
	doubling = append(doubling, `functions {name: "F40" input: "x" output: "y" `+node("y", "Neg", "x")+"}")
	exponential := modelFile(t, input("x", "FLOAT")+output("y")+node("y", "F0", "x"), doubling...)
	sparse := modelFile(t, output("y")+`sparse_initializer {dims: 1000000 values {name: "y" data_type: FLOAT dims: 0}}`)
	for _, c := range []struct {
		file   []byte
		limits kfrt.Limits
	}{{exponential, kfrt.Limits{Nodes: 1000}}, {sparse, kfrt.Limits{TensorBytes: 1 << 20}}, {sparse, kfrt.Limits{ExpandedBytes: 1 << 20}}} {
		_, err := loadBytes(t, c.file, kfrt.WithLimits(c.limits))
		assert.Equal(t, status.ResourceExhausted, status.CodeOf(err), "%+v: %v", c.limits, err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := loadBytes(t, exponential, kfrt.WithLoadContext(ctx))
	assert.Equal(t, status.DeadlineExceeded, status.CodeOf(err), "%v", err)
}

func TestAnEndlessLoopEndsWithItsContext(t *testing.T) {
	body := `attribute {name: "body" type: GRAPH g {input {name: "i"} input {name: "on"} input {name: "v"} output {name: "on"} output {name: "v"}}}`
	graph := input("x", "FLOAT") + output("y") + node("y", "Loop", "", `input: ["", "", "x"]`, body)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := mustLoad(t, modelFile(t, graph)).Run(ctx, kfrt.Inputs{"x": tensor.Scalar[float32](1)})
	assert.Equal(t, status.DeadlineExceeded, status.CodeOf(err), "%v", err)
}
