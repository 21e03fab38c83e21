package invoke

import "github.com/kfrt/kfrt/tensor"

const (
	// holdOverhead is roughly what holding a tensor costs beside its elements.
	holdOverhead = 512
	// maxReusedValues bounds what a loop that makes a variant in each step keeps alive.
	maxReusedValues = 32
)

// Reusable is a variant's value that keeps its memory from one call to the next.
type Reusable interface{ Reset() }

// Holdings is the variant values of a call, and the tensors that they refer to.
type Holdings struct {
	tensors []*tensor.Tensor
	// room is how many more bytes may be held.
	room int
	// The first used of values belong to this call.
	values []Reusable
	used   int
}

// Hold keeps a tensor of numbers until the call ends, if there is room.
func (h *Holdings) Hold(t *tensor.Tensor) bool {
	cost := len(t.Bytes()) + holdOverhead
	if !t.DType().IsPlain() || cost > h.room {
		return false
	}
	h.tensors = append(h.tensors, t.Retain())
	h.room -= cost
	return true
}

// NextValue returns the place of the call's next variant value, which holds that of an earlier call or nil. The
// caller must leave a value there. It returns nil if values cannot be reused.
func (h *Holdings) NextValue() *Reusable {
	if h.room == 0 || h.used == maxReusedValues {
		return nil
	}
	if h.used == len(h.values) {
		h.values = append(h.values, nil)
	}
	h.used++
	return &h.values[h.used-1]
}

// ResetHolding releases what kernels have held for their variants, and lets them hold that many bytes from now
// on. An executor gives room only during a call from which no variant can escape.
func (v *Invoker) ResetHolding(bytes int) {
	held := &v.frame.Held
	if len(held.tensors) == 0 && held.used == 0 {
		held.room = bytes
		return
	}
	v.frame.releaseAll(held.tensors)
	for _, value := range held.values[:held.used] {
		value.Reset()
	}
	*held = Holdings{tensors: held.tensors[:0], room: bytes, values: held.values}
}
