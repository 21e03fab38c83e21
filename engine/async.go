package engine

import (
	"context"
	"slices"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// admittedCall is the part of a call between entering the gate and leaving it.
type admittedCall func(s *callSlot, inputs []*tensor.Tensor) ([]*tensor.Tensor, error)

// callWhenReady starts a call once its inputs are available. Until then it has no goroutine. It then gets
// one of its own, in the place of a caller's, so that the workers stay free to help it.
func (g *gate) callWhenReady(ctx context.Context, inputs []async.Value[*tensor.Tensor], call admittedCall) async.Value[[]*tensor.Tensor] {
	if ctx == nil {
		return async.Failed[[]*tensor.Tensor](errNilContext)
	}
	if i := slices.Index(inputs, async.Value[*tensor.Tensor]{}); i >= 0 {
		return async.Failed[[]*tensor.Tensor](status.Errorf(status.InvalidArgument, "input %d is the zero async value", i))
	}
	inputs, outputs := slices.Clone(inputs), async.New[[]*tensor.Tensor]()
	stopWatching := context.AfterFunc(ctx, func() { outputs.SetError(status.From(ctx.Err())) })
	async.RunWhenReady(inputs, func() {
		if !stopWatching() {
			return
		}
		tensors, err := readValues(inputs)
		if err != nil {
			outputs.SetError(err)
			return
		}
		s, err := g.enter(ctx)
		if err != nil {
			outputs.SetError(err)
			return
		}
		go func() {
			results, err := call(s, tensors)
			// The slot goes first, because a continuation may close the model.
			g.leave(s, err)
			if err != nil {
				outputs.SetError(err)
			} else {
				outputs.Set(results)
			}
		}()
	})
	return outputs
}

func readValues(values []async.Value[*tensor.Tensor]) (tensors []*tensor.Tensor, err error) {
	tensors = make([]*tensor.Tensor, len(values))
	for i, value := range values {
		if tensors[i], err = value.Get(); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}
