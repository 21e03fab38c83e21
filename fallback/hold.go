package fallback

import "github.com/kfrt/kfrt/tensor"

// holdOverhead is roughly what holding a tensor costs beside its elements.
const holdOverhead = 512

// holdings is the tensors that the variant values of a call refer to.
type holdings struct {
	tensors []*tensor.Tensor
	// room is how many more bytes may be held.
	room int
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

// ResetHolding releases what [OpKernelContext.HoldForVariant] has kept, and lets it keep that many bytes
// from now on. An executor gives it room only during a call from which no variant can escape.
func (v *Invoker) ResetHolding(bytes int) {
	held := &v.ctx.held
	v.ctx.releaseAll(held.tensors)
	held.tensors, held.room = held.tensors[:0], bytes
}
