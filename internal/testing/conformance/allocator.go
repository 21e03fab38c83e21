package conformance

import (
	"sync/atomic"

	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/tensor"
)

// JunkAllocator counts the buffers on loan, and soils their contents when they go out
// and when they come back, so that a kernel that relies on either gives a wrong answer.
type JunkAllocator struct{ lent atomic.Int64 }

// Allocate lends a soiled scratch buffer.
func (a *JunkAllocator) Allocate(bytes int) (tensor.Buffer, error) {
	memory := aligned.Bytes(max(bytes, 1))[:bytes]
	Soil(memory)
	a.lent.Add(1)
	return tensor.Buffer{Bytes: memory, Owner: a, Scratch: true}, nil
}

// Free takes a buffer back.
func (a *JunkAllocator) Free(buffer tensor.Buffer) {
	Soil(buffer.Bytes)
	a.lent.Add(-1)
}

// Lent returns how many buffers have not come back.
func (a *JunkAllocator) Lent() int64 { return a.lent.Load() }

// Soil makes every float NaN, and every signed integer -1.
func Soil(memory []byte) {
	for done := copy(memory, "\xff"); done < len(memory); {
		done += copy(memory[done:], memory[:done])
	}
}
