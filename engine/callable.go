package engine

import (
	"context"
	"slices"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Callable is a model with its inputs and outputs bound to positions. See [Model.Bind]. It is safe for
// concurrent use.
type Callable struct {
	compiled *compiled
	// arguments and results hold, for each input and output, its position in the program.
	arguments, results []int
}

func bindAll(target *compiled) *Callable {
	inOrder := func(n int) []int {
		indices := make([]int, n)
		for i := range indices {
			indices[i] = i
		}
		return indices
	}
	return &Callable{compiled: target, arguments: inOrder(len(target.cut.Inputs)), results: inOrder(len(target.cut.Outputs))}
}

func bind(target *compiled, inputs, outputs []string) (*Callable, error) {
	arguments, results, err := target.cut.locate(inputs, outputs)
	if err != nil {
		return nil, err
	}
	return &Callable{compiled: target, arguments: arguments, results: results}, nil
}

// locate returns the positions of named inputs and outputs. The inputs must include all that have no default.
func (c *cut) locate(inputs, outputs []string) (arguments, results []int, err error) {
	if arguments, err = positions("input", inputs, c.Inputs); err != nil {
		return nil, nil, err
	}
	for i, input := range c.Inputs {
		if !input.IsOptional && !slices.Contains(arguments, i) {
			return nil, nil, c.missingInput(i)
		}
	}
	results, err = positions("output", outputs, c.Outputs)
	return arguments, results, err
}

func (c *cut) missingInput(i int) error {
	return status.Errorf(status.InvalidArgument, "input %q is missing; the model's inputs are %s", c.Inputs[i].Name, listInfos(c.Inputs))
}

// Inputs describes the inputs, in order.
func (c *Callable) Inputs() []TensorInfo { return pick(c.compiled.cut.Inputs, c.arguments) }

// Outputs describes the outputs, in order.
func (c *Callable) Outputs() []TensorInfo { return pick(c.compiled.cut.Outputs, c.results) }

func pick(infos []TensorInfo, indices []int) []TensorInfo {
	picked := make([]TensorInfo, len(indices))
	for i, index := range indices {
		picked[i] = infos[index]
	}
	return cloneInfos(picked)
}

// Call runs the model. An optional input may be nil.
func (c *Callable) Call(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	outputs := make([]*tensor.Tensor, len(c.results))
	if err := c.CallInto(ctx, inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// CallInto is [Callable.Call] with a slice of the caller's for the outputs, which it overwrites if the call
// succeeds. Once warm, it allocates nothing but the output tensors.
func (c *Callable) CallInto(ctx context.Context, inputs, outputs []*tensor.Tensor) (err error) {
	gate := c.compiled.core.gate
	s, err := gate.enter()
	if err != nil {
		return err
	}
	defer func() { gate.leave(s, err) }()
	return c.call(ctx, s, inputs, outputs)
}

// CallAsync returns the outputs at once, and runs the model when the inputs are available. No goroutine
// waits for them. An input's error, the call's, or the end of ctx becomes every output.
func (c *Callable) CallAsync(ctx context.Context, inputs ...async.Value[*tensor.Tensor]) []async.Value[*tensor.Tensor] {
	all := c.compiled.core.gate.callWhenReady(ctx, inputs, func(s *seat, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
		outputs := make([]*tensor.Tensor, len(c.results))
		return outputs, c.call(ctx, s, inputs, outputs)
	})
	outputs := make([]async.Value[*tensor.Tensor], len(c.results))
	for i := range outputs {
		outputs[i] = async.Map(all, func(tensors []*tensor.Tensor) (*tensor.Tensor, error) { return tensors[i], nil })
	}
	return outputs
}

func (c *Callable) callByName(ctx context.Context, s *seat, inputs Inputs) (Outputs, error) {
	cut, known := c.compiled.cut, 0
	tensors := make([]*tensor.Tensor, len(c.arguments)+len(c.results))
	for i, argument := range c.arguments {
		var isGiven bool
		if tensors[i], isGiven = inputs[cut.Inputs[argument].Name]; isGiven {
			known++
		}
	}
	if known < len(inputs) {
		_, err := positions("input", sortedNames(inputs), cut.Inputs)
		return nil, err
	}
	results := tensors[len(c.arguments):]
	if err := c.call(ctx, s, tensors[:len(c.arguments)], results); err != nil {
		return nil, err
	}
	outputs := make(Outputs, len(results))
	for i, result := range c.results {
		outputs[cut.Outputs[result].Name] = results[i]
	}
	return outputs, nil
}

func (c *Callable) call(ctx context.Context, s *seat, inputs, outputs []*tensor.Tensor) error {
	if len(inputs) != len(c.arguments) || len(outputs) != len(c.results) {
		return status.Errorf(status.InvalidArgument, "the call has %d inputs and %d outputs, but the inputs are %s, and the outputs %s",
			len(inputs), len(outputs), listInfos(c.Inputs()), listInfos(c.Outputs()))
	}
	cut := c.compiled.cut
	if size := len(cut.Inputs) + len(cut.Outputs); len(s.tensors) < size {
		s.tensors = make([]*tensor.Tensor, size)
	}
	defer clear(s.tensors)
	arguments, results := s.tensors[:len(cut.Inputs)], s.tensors[len(cut.Inputs):][:len(cut.Outputs)]
	for i, input := range inputs {
		arguments[c.arguments[i]] = input
	}
	if err := cut.complete(arguments); err != nil {
		return err
	}
	if err := c.compiled.run(ctx, s, arguments, results); err != nil {
		return err
	}
	for i, result := range c.results {
		outputs[i], results[result] = results[result], nil
	}
	for _, unwanted := range results {
		unwanted.Release()
	}
	return nil
}

// complete fills in the defaults, and checks the arguments against the signature.
func (c *cut) complete(arguments []*tensor.Tensor) error {
	for i := range arguments {
		if arguments[i] == nil {
			if arguments[i] = c.defaults[i]; arguments[i] == nil {
				return c.missingInput(i)
			}
		}
		if err := c.Inputs[i].check(arguments[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiled) run(ctx context.Context, s *seat, arguments, results []*tensor.Tensor) error {
	return c.core.gate.run(ctx, s, c.programFor(arguments), arguments, results)
}
