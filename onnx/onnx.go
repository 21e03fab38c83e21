// Package onnx is the front end for ONNX models. Importing it lets the engine load them:
//
//	import _ "github.com/kfrt/kfrt/onnx"
//
// Package kfrt does so already. It links the op families that ONNX's ops are translated to.
//
// A model is a file whose name ends in .onnx or that starts like one, or a folder that holds model.onnx. It has one
// signature, "serving_default", with the file's own names for inputs and outputs.
//
// # Sequences and optionals
//
// An input or output that is a sequence is a scalar [tensor.Variant] that holds a []*tensor.Tensor, as
// [tensor.NewHandle] makes them. An optional is a sequence with one item or none.
package onnx

import (
	"context"
	"io/fs"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/onnx/internal/modelfile"
	"github.com/kfrt/kfrt/onnx/internal/translate"
	"github.com/kfrt/kfrt/status"
)

//go:generate go run ./internal/opspage ../docs/onnx-ops.md

func init() { frontend.Register(format{}) }

// OpName returns the name under which to register an op of a custom domain: the domain and the op's type, with an
// underscore for each character that is no letter or digit. Gelu of com.example is "com_example_Gelu". The
// default domain is "ai.onnx". An op that is registered so also takes the place of kfrt's own translation.
func OpName(domain, opType string) string { return translate.CustomOpName(domain, opType) }

type format struct{}

func (format) Claims(location frontend.Location) bool { return modelfile.Claims(location) }

func (format) Open(ctx context.Context, location frontend.Location, options frontend.Options) (frontend.Model, error) {
	if len(options.Tags) > 0 {
		return nil, status.Errorf(status.InvalidArgument, "model %q: an ONNX file has no tags", location.Name)
	}
	file, err := modelfile.Read(location)
	if err != nil {
		return nil, status.Annotate(err, "model %q", location.Name)
	}
	entry := translate.Model(ctx, file, options)
	if err := ctx.Err(); err != nil {
		return nil, status.From(err)
	}
	entry.Err = status.Annotate(entry.Err, "model %q", location.Name)
	producer := strings.TrimSpace(file.GetProducerName() + " " + file.GetProducerVersion())
	return &model{producer: producer, folder: file.Folder, entry: entry}, nil
}

// model has no state: its weights are constants of its function.
type model struct {
	producer string
	folder   fs.FS
	entry    frontend.Entry
}

func (m *model) Origin() frontend.Origin {
	return frontend.Origin{Format: "ONNX", Producer: m.producer}
}

func (m *model) Files() fs.FS { return m.folder }

func (m *model) SignatureNames() []string { return []string{m.entry.Name} }

func (m *model) Entry(string) *frontend.Entry {
	entry := m.entry
	if entry.Function != nil {
		entry.Function = entry.Function.Clone()
	}
	return &entry
}

func (m *model) Weights(context.Context, []*graph.Function) ([]frontend.Weight, error) {
	return nil, nil
}

func (m *model) Initializers() ([]*graph.Function, error) { return nil, nil }
