// Package pages maps memory outside Go's heap, in huge pages where the system has them.
//
// Weights that are streamed from such memory miss the TLB far less. Asking for huge pages in Go's own heap would
// change them for the host's values too, and for good. Memory outside it also leaves the pace of the host's
// collector alone, and can be given back at once.
//
// The collector does not see a slice of this memory. Whoever holds one must also hold its [Region] or [Lease].
package pages

import (
	"runtime"

	"github.com/kfrt/kfrt/internal/aligned"
)

const hugePage = 2 << 20

// Region is one mapping. It is unmapped once it is unreachable.
type Region struct {
	bytes []byte
	// isMapped is false if the system refused, and bytes is on Go's heap.
	isMapped bool
}

// NewRegion returns at least n zero bytes that start on a cache line.
func NewRegion(n int) *Region {
	size := (n + hugePage - 1) &^ (hugePage - 1)
	bytes, unmap := mapHugePages(size)
	if bytes == nil {
		return &Region{bytes: aligned.Bytes(n)}
	}
	r := &Region{bytes: bytes, isMapped: true}
	runtime.AddCleanup(r, func(unmap func()) { unmap() }, unmap)
	return r
}

// Bytes returns the memory.
func (r *Region) Bytes() []byte { return r.bytes }

// Discard gives the memory back to the system now. Its addresses stay valid, with unspecified contents.
func (r *Region) Discard() {
	if r.isMapped {
		discard(r.bytes)
	}
	runtime.KeepAlive(r)
}
