package engine

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// entryPoint is what a call must know of the function that it runs.
type entryPoint struct {
	Signature
	// defaults holds, by input, the value that stands in for a missing one, or nil.
	defaults []*tensor.Tensor
	// overridden, unless nil, returns the program for calls that give an optional input.
	overridden   compileFunc
	changesState bool
}

func entryPointOf(entry *frontend.Entry) *entryPoint {
	return &entryPoint{Signature: signatureOf(entry.Signature), defaults: entry.Defaults}
}

func (c *core) changesState(f *graph.Function, survey executor.Survey) bool {
	ops := cmp.Or(c.config.ops, opmeta.Default())
	isResource := func(input opmeta.Arg) bool { return input.Type == tensor.Resource || input.IsRef }
	for op := range survey.Ops {
		// An op that takes a resource and returns nothing can only be there to change it.
		meta, ok := ops.Lookup(op)
		if ok && len(meta.Outputs) == 0 && slices.ContainsFunc(meta.Inputs, isResource) {
			return true
		}
	}
	return len(passes.WrittenVariables(f)) > 0
}

// locate returns the positions of named inputs and outputs. The inputs must include all that have no default.
func (e *entryPoint) locate(inputs, outputs []string) (arguments, results []int, err error) {
	if arguments, err = positions("input", inputs, e.Inputs); err != nil {
		return nil, nil, err
	}
	for i, input := range e.Inputs {
		if !input.IsOptional && !slices.Contains(arguments, i) {
			return nil, nil, e.missingInput(i)
		}
	}
	results, err = positions("output", outputs, e.Outputs)
	return arguments, results, err
}

func (e *entryPoint) missingInput(i int) error {
	return status.Errorf(status.InvalidArgument, "input %q is missing; the model's inputs are %s", e.Inputs[i].Name, frontend.List(e.Inputs))
}

// complete fills in the defaults, and checks the arguments against the signature.
func (e *entryPoint) complete(arguments []*tensor.Tensor) (err error) {
	for i := 0; err == nil && i < len(arguments); i++ {
		arguments[i], err = e.argument(i, arguments[i])
	}
	return err
}

func (e *entryPoint) argument(i int, given *tensor.Tensor) (*tensor.Tensor, error) {
	if given == nil {
		given = e.defaults[i]
	}
	if given == nil {
		return nil, e.missingInput(i)
	}
	return given, e.Inputs[i].check(given)
}

func (e *entryPoint) argumentShapes() []tensor.PartialShape {
	shapes := make([]tensor.PartialShape, len(e.Inputs))
	for i, input := range e.Inputs {
		shapes[i] = input.Shape
	}
	return shapes
}
