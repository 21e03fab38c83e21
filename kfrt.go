package kfrt

import (
	"io/fs"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/graph"
	_ "github.com/kfrt/kfrt/kernels" // links every op family
	_ "github.com/kfrt/kfrt/onnx"    // links the ONNX front end
)

type (
	// Model is a loaded SavedModel, GraphDef or ONNX model. Its methods are those of [engine.Model].
	Model = engine.Model
	// Callable is a model with its inputs and outputs bound to positions. See [engine.Callable].
	Callable = engine.Callable
	// Runtime holds functions that a host defines, rewrites and calls. See [engine.Runtime].
	Runtime = engine.Runtime

	// Inputs holds the inputs of a call by name: a signature's keys, or a GraphDef's tensor names.
	Inputs = engine.Inputs
	// Outputs holds the outputs of a call by name.
	Outputs = engine.Outputs
	// Signature is one way to call a model.
	Signature = engine.Signature
	// TensorInfo describes an input or an output.
	TensorInfo = engine.TensorInfo

	// Option configures a [Model] or a [Runtime]. An option given a zero value picks the default.
	Option = engine.Option
	// Limits bounds what a model or an input can make the engine do.
	Limits = engine.Limits
	// Stats counts what a model or a runtime has done.
	Stats = engine.Stats
	// TraceEvent describes one run of one kernel.
	TraceEvent = engine.TraceEvent

	// Remark says why a node is slower than it might be.
	Remark = engine.Remark
	// Description is what [Inspect] finds in a model.
	Description = engine.Description
	// SignatureDescription is a signature, and what it needs in order to run.
	SignatureDescription = engine.SignatureDescription
)

// Load reads the model at a path: a SavedModel's folder or its saved_model.pb, a folder of numbered
// versions, a GraphDef, binary or text, or an ONNX file. See [engine.Load].
func Load(path string, options ...Option) (*Model, error) { return engine.Load(path, options...) }

// LoadFS is [Load] for the file or folder of that name in fsys, which may be an [embed.FS].
func LoadFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	return engine.LoadFS(fsys, name, options...)
}

// Inspect describes the model at a path, without loading it. See [engine.Inspect].
func Inspect(path string, options ...Option) (*Description, error) {
	return engine.Inspect(path, options...)
}

// Extract returns a signature as a function, for hosts that rewrite or export it. See [engine.Extract].
func Extract(path, signature string, inputs, outputs []string, options ...Option) (*graph.Function, error) {
	return engine.Extract(path, signature, inputs, outputs, options...)
}

// NewRuntime returns a private runtime with no functions.
func NewRuntime(options ...Option) (*Runtime, error) { return engine.NewRuntime(options...) }

// DefaultRuntime returns the process-wide runtime, which starts on first use. Do not close it.
func DefaultRuntime() *Runtime { return engine.DefaultRuntime() }
