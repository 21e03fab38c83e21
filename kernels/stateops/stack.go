package stateops

import (
	"cmp"
	"sync"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// tensorStack is TensorFlow 1's mutable stack, in which loops leave values for their gradients.
type tensorStack struct {
	mu sync.Mutex
	sequence
	// maxItems bounds pushing, unless it is negative.
	maxItems int
	isClosed bool
}

// PayloadBytes implements [invoke.Sized].
func (s *tensorStack) PayloadBytes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.payloadBytes()
}

func init() {
	const elemType, name, swap = "elem_type: type", "stack_name: string = ''", "swap_memory: bool = false"
	kernelkit.Define(opmeta.Op("Stack").Output("handle: Ref(string)").Attr(elemType, name).Stateful(), newStackMaker)
	kernelkit.Define(opmeta.Op("StackV2").Input("max_size: int32").Output("handle: resource").Attr(elemType, name).Stateful(),
		newStackMaker)
	versions := func(name string) []*opmeta.Builder {
		return []*opmeta.Builder{opmeta.Op(name).Input("handle: Ref(string)"), opmeta.Op(name + "V2").Input("handle: resource").Stateful()}
	}
	for _, op := range versions("StackPush") {
		kernelkit.DefineFunc(op.Input("elem: T").Output("output: T").Attr("T: type", swap), onStack((*tensorStack).pushInput))
	}
	for _, op := range versions("StackPop") {
		kernelkit.DefineFunc(op.Output("elem: elem_type").Attr(elemType), onStack((*tensorStack).pop))
	}
	for _, op := range versions("StackClose") {
		kernelkit.DefineFunc(op, onStack((*tensorStack).close))
	}
}

func newStackMaker(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var dtype tensor.DType
	err := c.GetAttr("elem_type", &dtype)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) (err error) {
		stack := &tensorStack{sequence: sequence{dtype: dtype}, maxItems: -1}
		if ctx.NumInputs() > 0 {
			stack.maxItems, err = kernelkit.Int(ctx.Input(0), "max_size")
		}
		return cmp.Or(err, kernelkit.SetScalar[any](ctx, 0, stack))
	}), err
}

func onStack(compute func(*tensorStack, *fallback.OpKernelContext) error) fallback.ComputeFunc {
	return func(ctx *fallback.OpKernelContext) error {
		stack, err := fallback.HandleValue[*tensorStack](ctx.Input(0))
		if err != nil {
			return err
		}
		stack.mu.Lock()
		defer stack.mu.Unlock()
		if stack.isClosed {
			return status.Errorf(status.InvalidArgument, "the stack is closed")
		}
		return compute(stack, ctx)
	}
}

func (s *tensorStack) pushInput(ctx *fallback.OpKernelContext) error {
	if s.maxItems >= 0 && len(s.items) >= s.maxItems {
		return status.Errorf(status.InvalidArgument, "the stack is full, with %d items", len(s.items))
	}
	ctx.SetOutput(0, ctx.Input(1))
	return s.push(ctx, ctx.Input(1))
}

func (s *tensorStack) pop(ctx *fallback.OpKernelContext) error {
	last := len(s.items) - 1
	if last < 0 {
		return status.Errorf(status.InvalidArgument, "cannot pop from an empty stack")
	}
	return cmp.Or(s.outputItem(ctx, 0, last, tensor.PartialShape{}), s.resize(ctx, last))
}

func (s *tensorStack) close(*fallback.OpKernelContext) error {
	s.sequence, s.isClosed = sequence{}, true
	return nil
}
