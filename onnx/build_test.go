package onnx_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/tensor"
)

// The tests write their models in protobuf's text format.

// modelFile returns the file of a model with the given graph, and any further fields.
func modelFile(t testing.TB, graph string, more ...string) []byte {
	var model onnxpb.Model
	text := `ir_version: 10 opset_import {version: 21} graph {` + graph + `} ` + strings.Join(more, " ")
	require.NoError(t, prototext.Unmarshal([]byte(text), &model))
	data, err := proto.Marshal(&model)
	require.NoError(t, err)
	return data
}

// input declares an input. A size is a number or a name.
func input(name, element string, sizes ...any) string {
	var dims string
	for _, size := range sizes {
		if _, isName := size.(string); isName {
			dims += fmt.Sprintf("dim {dim_param: %q}", size)
		} else {
			dims += fmt.Sprintf("dim {dim_value: %d}", size)
		}
	}
	return fmt.Sprintf("input {name: %q type {tensor_type {elem_type: %s shape {%s}}}}", name, element, dims)
}

func output(name string) string { return fmt.Sprintf("output {name: %q}", name) }

// node takes the names of the outputs and of the inputs with spaces between, and any further fields.
func node(outputs, op, inputs string, more ...string) string {
	text := fmt.Sprintf("node {op_type: %q %s", op, strings.Join(more, " "))
	for name := range strings.FieldsSeq(inputs) {
		text += fmt.Sprintf(" input: %q", name)
	}
	for name := range strings.FieldsSeq(outputs) {
		text += fmt.Sprintf(" output: %q", name)
	}
	return text + "}"
}

func loadBytes(t testing.TB, data []byte, options ...kfrt.Option) (*kfrt.Model, error) {
	model, err := kfrt.LoadFS(fstest.MapFS{"m.onnx": {Data: data}}, "m.onnx", options...)
	if err == nil {
		t.Cleanup(func() { assert.NoError(t, model.Close()) })
	}
	return model, err
}

func mustLoad(t testing.TB, data []byte, options ...kfrt.Option) *kfrt.Model {
	model, err := loadBytes(t, data, options...)
	require.NoError(t, err)
	return model
}

// floatsOf returns the output y of a call.
func floatsOf(t *testing.T, model *kfrt.Model, inputs kfrt.Inputs) []float32 {
	outputs, err := model.Run(t.Context(), inputs)
	require.NoError(t, err)
	return tensor.Flat[float32](outputs["y"])
}
