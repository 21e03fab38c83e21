// Package aligned makes slices that start on a cache line, which Go does not promise.
package aligned

import "unsafe"

// Line is the alignment in bytes: a cache line, and the widest vector.
const Line = 64

// Bytes returns n zero bytes.
func Bytes(n int) []byte {
	raw := make([]byte, n+Line-1)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(raw))) % Line)
	return raw[skip : skip+n : skip+n]
}

// Floats returns n zeros.
func Floats(n int) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(Bytes(4*n)))), n)
}
