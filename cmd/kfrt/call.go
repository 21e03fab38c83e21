package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// call is a loaded model, bound to the inputs and outputs of a command line.
type call struct {
	model    *kfrt.Model
	callable *kfrt.Callable
	inputs   []*tensor.Tensor
	isRandom bool
	// loadTime covers loading and binding, but not reading the inputs.
	loadTime time.Duration
}

// prepare loads a model and reads its inputs. If there are none and random is not nil, that makes them.
// The caller closes the model.
func (f *callFlags) prepare(cmd *cobra.Command, path string, random *randomFlags, extra ...kfrt.Option) (*call, error) {
	given, err := f.inputs.read()
	if err != nil {
		return nil, err
	}
	defer showProgress(cmd.ErrOrStderr(), "loading", 0)()
	start := time.Now()
	model, err := f.load(path, append(extra, kfrt.WithLoadContext(cmd.Context()))...)
	if err != nil {
		return nil, err
	}
	c := &call{model: model, isRandom: random != nil && len(given) == 0}
	var names []string // nil binds them all
	if !c.isRandom {
		names, err = inputNames(given, model, f.signature)
	}
	if err == nil {
		c.callable, err = model.BindContext(cmd.Context(), f.signature, names, f.outputs)
	}
	if err == nil && len(c.callable.Outputs()) == 0 && !c.callable.ChangesState() {
		err = status.Errorf(status.InvalidArgument, "model %q has no outputs by default: name a tensor with --output", path)
	}
	c.loadTime = time.Since(start)
	switch {
	case err != nil:
	case c.isRandom:
		c.inputs, err = random.inputs(c.callable.Inputs())
	default:
		c.inputs, err = decodeInputs(given, c.callable.Inputs())
	}
	if err != nil {
		_ = model.Close() // The first error is the one to report.
		return nil, err
	}
	return c, nil
}

// inputNames lists the names of the given inputs. One that has none stands for the signature's only input.
func inputNames(given []givenInput, model *kfrt.Model, signatureName string) ([]string, error) {
	names := make([]string, len(given))
	for i, input := range given {
		names[i] = input.name
		if input.name != "" {
			continue
		}
		signature, err := model.Signature(signatureName)
		if err != nil {
			return nil, err
		}
		if len(signature.Inputs) != 1 {
			return nil, status.Errorf(status.InvalidArgument, "write --input NAME=VALUE: the model's inputs are %v", signature.Inputs)
		}
		names[i] = signature.Inputs[0].Name
	}
	return names, nil
}

func decodeInputs(given []givenInput, infos []kfrt.TensorInfo) ([]*tensor.Tensor, error) {
	inputs := make([]*tensor.Tensor, len(given))
	for i, input := range given {
		var err error
		if inputs[i], err = input.decode(infos[i]); err != nil {
			return nil, status.Annotate(err, "input %q, which is %s, from %s", infos[i].Name, typeOf(infos[i]), input.origin)
		}
	}
	return inputs, nil
}

// repeater returns a function that makes the call and releases its outputs, as a host's hot path would.
// It serves one goroutine.
func (c *call) repeater(ctx context.Context) func() error {
	outputs := make([]*tensor.Tensor, len(c.callable.Outputs()))
	return func() error {
		if err := c.callable.CallInto(ctx, c.inputs, outputs); err != nil {
			if c.isRandom && status.CodeOf(err) == status.InvalidArgument {
				return status.Annotate(err, "the random inputs may not suit the model, so try --shape or --input")
			}
			return err
		}
		for _, output := range outputs {
			output.Release()
		}
		return nil
	}
}

// repeatFor calls once at least once, and then until the time is up. It returns how often.
func repeatFor(duration time.Duration, once func() error) (calls int, err error) {
	for start := time.Now(); err == nil && (calls == 0 || time.Since(start) < duration); calls++ {
		err = once()
	}
	return calls, err
}

// warmUpShare is the part of a measurement's duration that is spent before it, unmeasured.
const warmUpShare = 10
