// Package rawdata turns the bytes of a file into the bytes of Go values, and back.
package rawdata

import (
	"encoding/binary"
	"slices"
)

// HostIsBigEndian reports the byte order of this machine.
var HostIsBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// Reorder converts elements of the given size, in place, between a file's byte
// order and the host's. The two halves of a complex number keep their places.
func Reorder(data []byte, size int, isComplex, fileIsBigEndian bool) {
	if isComplex {
		size /= 2
	}
	if size == 1 || fileIsBigEndian == HostIsBigEndian {
		return
	}
	for word := range slices.Chunk(data, size) {
		slices.Reverse(word)
	}
}

// NormalizeBools makes every non-zero byte 1, the only true that Go defines.
func NormalizeBools(data []byte) {
	for i, b := range data {
		data[i] = min(b, 1)
	}
}
