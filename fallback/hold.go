package fallback

import "github.com/kfrt/kfrt/tensor"

const (
	// holdOverhead is roughly what holding a tensor costs beside its elements.
	holdOverhead = 512
	// maxReusedValues bounds what a loop that makes a variant in each step keeps alive.
	maxReusedValues = 32
)

type reusable interface{ Reset() }

// holdings is the variant values of a call, and the tensors that they refer to.
type holdings struct {
	tensors []*tensor.Tensor
	// room is how many more bytes may be held.
	room int
	// The first used of values belong to this call.
	values []reusable
	used   int
}

// HoldForVariant keeps a tensor of numbers valid and unchanged for as long as a variant output of this call
// can be read, so that the variant's value may refer to it. If it reports false, the kernel must copy.
func (ctx *OpKernelContext) HoldForVariant(t *tensor.Tensor) bool {
	cost := len(t.Bytes()) + holdOverhead
	if !t.DType().IsPlain() || cost > ctx.held.room {
		return false
	}
	ctx.held.tensors, ctx.held.room = append(ctx.held.tensors, t.Retain()), ctx.held.room-cost
	return true
}

// NewVariantValue returns a T to put in a variant output. It is new, or else one whose Reset method was called
// once no variant of an earlier call could be read, so Reset can keep memory for the next use.
func NewVariantValue[T any, P interface {
	*T
	Reset()
}](ctx *OpKernelContext) P {
	held := &ctx.held
	if held.room == 0 || held.used == maxReusedValues {
		return new(T)
	}
	if held.used == len(held.values) {
		held.values = append(held.values, nil)
	}
	value, ok := held.values[held.used].(P)
	if !ok {
		value = new(T)
		held.values[held.used] = value
	}
	held.used++
	return value
}

// ResetHolding releases what [OpKernelContext.HoldForVariant] has kept, and lets it keep that many bytes
// from now on. An executor gives it room only during a call from which no variant can escape.
func (v *Invoker) ResetHolding(bytes int) {
	held := &v.ctx.held
	v.ctx.releaseAll(held.tensors)
	for _, value := range held.values[:held.used] {
		value.Reset()
	}
	held.tensors, held.room, held.used = held.tensors[:0], bytes, 0
}
