package fallback

import "github.com/kfrt/kfrt/tensor"

// HoldForVariant keeps a tensor of numbers valid and unchanged for as long as a variant output of this call
// can be read, so that the variant's value may refer to it. If it reports false, the kernel must copy.
func (ctx *OpKernelContext) HoldForVariant(t *tensor.Tensor) bool { return ctx.frame.Held.Hold(t) }

// NewVariantValue returns a T to put in a variant output. It is new, or else one whose Reset method was called
// once no variant of an earlier call could be read, so Reset can keep memory for the next use.
func NewVariantValue[T any, P interface {
	*T
	Reset()
}](ctx *OpKernelContext) P {
	place := ctx.frame.Held.NextValue()
	if place == nil {
		return new(T)
	}
	value, ok := (*place).(P)
	if !ok {
		value = new(T)
		*place = value
	}
	return value
}
