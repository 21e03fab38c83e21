package pages

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapHugePages returns size bytes that start on a huge page, or nil.
func mapHugePages(size int) (bytes []byte, unmap func()) {
	mapping, err := unix.Mmap(-1, 0, size+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, nil
	}
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(mapping))) % hugePage)
	bytes = mapping[skip:][:size:size]
	_ = unix.Madvise(bytes, unix.MADV_HUGEPAGE) // A refusal costs only speed.
	return bytes, func() { _ = unix.Munmap(mapping) }
}

func discard(bytes []byte) { _ = unix.Madvise(bytes, unix.MADV_DONTNEED) }
