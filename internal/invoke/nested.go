package invoke

import "github.com/kfrt/kfrt/tensor"

// nestedCalls is the reusable state of a frame's calls of other kernels.
type nestedCalls struct {
	invoker         *Invoker
	inputs, outputs []*tensor.Tensor
}

// CallNested runs a synchronous kernel from within the frame's own. The outputs are temporaries; the slice that
// holds them is valid until the next such call.
func (f *Frame) CallNested(k *Kernel, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	nested := &f.nested
	if nested.invoker == nil {
		nested.invoker = f.sibling(f.Scratch)
	}
	nested.inputs = append(nested.inputs[:0], inputs...)
	for _, input := range inputs {
		if input != nil {
			input.Retain()
		}
	}
	nested.outputs = append(nested.outputs[:0], make([]*tensor.Tensor, len(k.spec.OutputTypes))...)
	inner := &nested.invoker.frame
	inner.Call = f.Call
	// The inner kernel borrows the pool, because that is where its outputs' headers will return.
	inner.Pool, f.Pool = f.Pool, inner.Pool
	err := nested.invoker.Invoke(k, nested.inputs, nested.outputs, 0)
	inner.Pool, f.Pool = f.Pool, inner.Pool
	inner.Call = nil
	if err != nil {
		return nil, err
	}
	f.Flops += nested.invoker.TakeFlops()
	f.Temps = append(f.Temps, nested.outputs...)
	return nested.outputs, nil
}
