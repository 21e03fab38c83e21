//go:build unix

package guardpage

import (
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

func TestReadingOutsideFaults(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	values := []byte{1, 2, 3}
	for side, outside := range map[Side]int{Before: -1, After: len(values)} {
		guarded := Copy(t, side, values)
		assert.Equal(t, values, guarded)
		assert.Panics(t, func() { guarded[0] = *(*byte)(unsafe.Add(unsafe.Pointer(&guarded[0]), outside)) })
	}
}
