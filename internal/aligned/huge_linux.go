package aligned

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// PreferHugePages asks that memory which has not been touched yet come in huge pages, together with the rest
// of the pages that it lies in. Weights then load with far fewer faults, are streamed without misses of the
// TLB, and spread evenly over the sets of the cache.
func PreferHugePages(memory []byte) {
	const hugePage, worthwhile = 2 << 20, 128 << 10
	if len(memory) < worthwhile {
		return
	}
	address := uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	start, end := address&^(hugePage-1), (address+uintptr(len(memory))+hugePage-1)&^(hugePage-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_HUGEPAGE) // A refusal costs only speed.
}
