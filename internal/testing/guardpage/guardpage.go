package guardpage

import (
	"testing"
	"unsafe"
)

// Side tells which end of a slice touches the guard.
type Side int

// The sides.
const (
	Before Side = iota
	After
)

// Sides lists both sides, for a test to range over.
var Sides = []Side{Before, After}

// Copy returns a copy of values with a guard on one side, valid until the test ends. T must hold no
// pointers. On systems other than Unix the copy is ordinary memory.
func Copy[T any](tb testing.TB, side Side, values []T) []T {
	tb.Helper()
	if len(values) == 0 {
		return nil
	}
	size := len(values) * int(unsafe.Sizeof(values[0]))
	memory := allocate(tb, size)
	if side == After {
		memory = memory[len(memory)-size:]
	}
	guarded := unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), len(values))
	copy(guarded, values)
	return guarded
}
