package engine

import (
	"context"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Callable is a model with its inputs and outputs bound to positions. See [Model.Bind]. It is safe for
// concurrent use.
type Callable struct {
	compiled *compiled
	// arguments and results hold, for each input and output, its position in the program.
	arguments, results []int
	// wanted marks those results, and is nil for all.
	wanted []bool
}

func bindAll(target *compiled) *Callable {
	inOrder := func(n int) []int {
		indices := make([]int, n)
		for i := range indices {
			indices[i] = i
		}
		return indices
	}
	return &Callable{compiled: target, arguments: inOrder(len(target.entry.Inputs)), results: inOrder(len(target.entry.Outputs))}
}

func bind(target *compiled, inputs, outputs []string) (*Callable, error) {
	arguments, results, err := target.entry.locate(inputs, outputs)
	if err != nil {
		return nil, err
	}
	wanted := make([]bool, len(target.entry.Outputs))
	for _, result := range results {
		wanted[result] = true
	}
	return &Callable{compiled: target, arguments: arguments, results: results, wanted: wanted}, nil
}

// Inputs describes the inputs, in order.
func (c *Callable) Inputs() []TensorInfo { return pick(c.compiled.entry.Inputs, c.arguments) }

// Outputs describes the outputs, in order.
func (c *Callable) Outputs() []TensorInfo { return pick(c.compiled.entry.Outputs, c.results) }

// ChangesState reports whether a call may write a variable or a table. If so, running it twice is not
// the same as running it once.
func (c *Callable) ChangesState() bool { return c.compiled.entry.changesState }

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
	s, err := gate.enter(ctx)
	if err != nil {
		return err
	}
	defer func() { gate.leave(s, err) }()
	return c.call(ctx, s, inputs, outputs)
}

// Warm compiles for the shapes of these inputs now, and keeps the result, so that calls with them are at their fastest from
// the first. It runs nothing. Without it, shapes that recur are compiled for in the background.
func (c *Callable) Warm(ctx context.Context, inputs ...*tensor.Tensor) error {
	gate := c.compiled.core.gate
	s, err := gate.enter(ctx)
	if err != nil {
		return err
	}
	defer gate.vacate(s)
	if err := c.checkCounts(len(inputs), len(c.results)); err != nil {
		return err
	}
	arguments := make([]*tensor.Tensor, len(c.compiled.entry.Inputs))
	for i, input := range inputs {
		arguments[c.arguments[i]] = input
	}
	if err := c.compiled.entry.complete(arguments); err != nil {
		return err
	}
	if err := c.compiled.warm(ctx, arguments); err != nil {
		return err
	}
	c.compiled.programFor(arguments).Select(c.wanted)
	return nil
}

// CallAsync returns the outputs at once, and runs the model when the inputs are available. No goroutine
// waits for them. An input's error, the call's, or the end of ctx becomes every output.
func (c *Callable) CallAsync(ctx context.Context, inputs ...async.Value[*tensor.Tensor]) []async.Value[*tensor.Tensor] {
	all := c.compiled.core.gate.callWhenReady(ctx, inputs, func(s *callSlot, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
		outputs := make([]*tensor.Tensor, len(c.results))
		return outputs, c.call(ctx, s, inputs, outputs)
	})
	outputs := make([]async.Value[*tensor.Tensor], len(c.results))
	for i := range outputs {
		outputs[i] = async.Map(all, func(tensors []*tensor.Tensor) (*tensor.Tensor, error) { return tensors[i], nil })
	}
	return outputs
}

func (c *Callable) callByName(ctx context.Context, s *callSlot, inputs Inputs) (Outputs, error) {
	entry, known := c.compiled.entry, 0
	tensors := make([]*tensor.Tensor, len(c.arguments)+len(c.results))
	for i, argument := range c.arguments {
		var isGiven bool
		tensors[i], isGiven = inputs[entry.Inputs[argument].Name]
		if isGiven {
			known++
		}
	}
	if known < len(inputs) {
		_, err := positions("input", sortedNames(inputs), entry.Inputs)
		return nil, err
	}
	results := tensors[len(c.arguments):]
	if err := c.call(ctx, s, tensors[:len(c.arguments)], results); err != nil {
		return nil, err
	}
	outputs := make(Outputs, len(results))
	for i, result := range c.results {
		outputs[entry.Outputs[result].Name] = results[i]
	}
	return outputs, nil
}

func (c *Callable) checkCounts(inputs, outputs int) error {
	if inputs == len(c.arguments) && outputs == len(c.results) {
		return nil
	}
	return status.Errorf(status.InvalidArgument, "the call has %d inputs and %d outputs, but the inputs are %s, and the outputs %s",
		inputs, outputs, frontend.List(c.Inputs()), frontend.List(c.Outputs()))
}

func (c *Callable) call(ctx context.Context, s *callSlot, inputs, outputs []*tensor.Tensor) error {
	if err := c.checkCounts(len(inputs), len(outputs)); err != nil {
		return err
	}
	entry := c.compiled.entry
	if size := len(entry.Inputs) + len(entry.Outputs); len(s.tensors) < size {
		s.tensors = make([]*tensor.Tensor, size)
	}
	defer clear(s.tensors)
	arguments := s.tensors[:len(entry.Inputs)]
	results := s.tensors[len(entry.Inputs):][:len(entry.Outputs)]
	for i, input := range inputs {
		arguments[c.arguments[i]] = input
	}
	if err := entry.complete(arguments); err != nil {
		return err
	}
	target, err := c.compiled.forCall(ctx, func(argument int) bool { return arguments[argument] != entry.defaults[argument] })
	if err != nil {
		return err
	}
	if err := target.core.gate.run(ctx, s, target.programFor(arguments).Select(c.wanted), arguments, results); err != nil {
		return err
	}
	for i, result := range c.results {
		outputs[i], results[result] = results[result], nil
	}
	return nil
}

func (c *compiled) run(ctx context.Context, s *callSlot, arguments, results []*tensor.Tensor) error {
	return c.core.gate.run(ctx, s, c.programFor(arguments), arguments, results)
}
