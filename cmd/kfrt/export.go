package main

import (
	"io"
	"maps"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/savedmodel"
	"github.com/kfrt/kfrt/tensor"
)

// export writes the GraphDef, and notes what it has lost if it came from a SavedModel.
func (f *optFlags) export(notes io.Writer, path string, function *graph.Function) error {
	err := writeFile(f.save, func(w io.Writer) error { return writeGraphDef(w, function, filepath.Ext(f.save) == ".pbtxt") })
	if err != nil {
		return err
	}
	options, err := f.options()
	if err != nil {
		return err
	}
	if description, err := kfrt.Inspect(path, options...); err != nil || !description.IsSavedModel {
		return err
	}
	original, err := savedmodel.Open(path, f.chosenTags()...)
	if err != nil {
		return err
	}
	out := newTable(notes)
	signature := original.Signatures[function.Name]
	for _, key := range slices.Sorted(maps.Keys(signature.Inputs)) {
		out.row("input "+key, "is the tensor "+signature.Inputs[key].Name)
	}
	for _, key := range slices.Sorted(maps.Keys(signature.Outputs)) {
		if f.outputs == nil || slices.Contains(f.outputs, key) {
			out.row("output "+key, "is the tensor "+signature.Outputs[key].Name)
		}
	}
	for _, node := range function.Nodes() {
		if node.NumInputs() == 0 && node.NumOutputs() == 1 && (node.Output(0).DType() == tensor.Resource || node.Output(0).IsRef()) {
			out.row("warning: " + node.Op() + " " + node.Name() + " will start empty, because a GraphDef holds no state")
		}
	}
	return out.Flush()
}

func writeGraphDef(w io.Writer, function *graph.Function, asText bool) error {
	def, err := function.GraphDef()
	if err != nil {
		return err
	}
	marshal := proto.MarshalOptions{Deterministic: true}.Marshal
	if asText {
		marshal = prototext.MarshalOptions{Multiline: true}.Marshal
	}
	data, err := marshal(def)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
