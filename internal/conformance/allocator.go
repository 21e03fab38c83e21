package conformance

import (
	"sync/atomic"
	"unsafe"

	"github.com/kfrt/kfrt/tensor"
)

// checkedAllocator counts the buffers on loan, and spoils their contents when they
// go out and when they come back, so that a kernel that relies on either gives a wrong answer.
type checkedAllocator struct{ lent atomic.Int64 }

func (a *checkedAllocator) Allocate(bytes int) (tensor.Buffer, error) {
	const alignment = 64
	memory := make([]byte, bytes+alignment)
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % alignment)
	memory = memory[skip:][:bytes:bytes]
	spoil(memory)
	a.lent.Add(1)
	return tensor.Buffer{Bytes: memory, Owner: a, Scratch: true}, nil
}

func (a *checkedAllocator) Free(buffer tensor.Buffer) {
	spoil(buffer.Bytes)
	a.lent.Add(-1)
}

// spoil makes every float NaN, and every integer -1.
func spoil(memory []byte) {
	for done := copy(memory, "\xff"); done < len(memory); {
		done += copy(memory[done:], memory[:done])
	}
}
