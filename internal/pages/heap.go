package pages

import (
	"slices"
	"sync"
	"unsafe"
	"weak"

	"github.com/kfrt/kfrt/internal/aligned"
)

const (
	// minMappedBytes keeps a small model from occupying a whole huge page.
	minMappedBytes = 32 << 10
	// sharedRegionBytes is the size of a region that several blocks share. Only the pages in use take memory.
	sharedRegionBytes = 16 << 20
)

// Heap lays the packed weights of one model end to end. It is safe for concurrent use, and the zero value is empty.
type Heap struct {
	mu sync.Mutex
	// regions is weak, so that a region goes when the kernels that use it do.
	regions []weak.Pointer[Region]
	current *Region
	used    int
}

// Lease keeps the memory that it has given out valid. Its zero value, and nil, give memory of Go's heap. It
// serves one goroutine while it allocates.
type Lease struct {
	heap    *Heap
	regions []*Region
}

// NewLease returns a lease that holds nothing yet.
func (h *Heap) NewLease() *Lease { return &Lease{heap: h} }

// Bytes returns n zero bytes that start on a cache line.
func (l *Lease) Bytes(n int) []byte {
	if l == nil || l.heap == nil || n < minMappedBytes {
		return aligned.Bytes(n)
	}
	region, block := l.heap.allocate(n)
	if !slices.Contains(l.regions, region) {
		l.regions = append(l.regions, region)
	}
	return block
}

// Floats is [Lease.Bytes] for n floats.
func (l *Lease) Floats(n int) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(l.Bytes(4*n)))), n)
}

func (h *Heap) allocate(n int) (*Region, []byte) {
	size := (n + aligned.Line - 1) &^ (aligned.Line - 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if size > sharedRegionBytes/2 {
		own := h.newRegion(size)
		return own, own.bytes[:n:n]
	}
	if h.current == nil || size > len(h.current.bytes)-h.used {
		h.current = h.newRegion(sharedRegionBytes)
		h.used = 0
	}
	block := h.current.bytes[h.used:][:n:n]
	h.used += size
	return h.current, block
}

func (h *Heap) newRegion(n int) *Region {
	region := NewRegion(n)
	h.regions = slices.DeleteFunc(h.regions, func(r weak.Pointer[Region]) bool { return r.Value() == nil })
	h.regions = append(h.regions, weak.Make(region))
	return region
}

// Discard gives all the memory back to the system. Nothing may use it any more.
func (h *Heap) Discard() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, pointer := range h.regions {
		if region := pointer.Value(); region != nil {
			region.Discard()
		}
	}
	h.regions, h.current = nil, nil
}
