package hostctx

import (
	"math"
	"slices"
	"sync"

	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/internal/pages"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Arena holds the intermediate tensors of one call at a time in one slab, so that a call keeps reusing the
// same, cached, addresses.
//
// A call plans for the next. Each block takes the first gap that fits in an unbounded range of offsets,
// and one that ends past the slab is borrowed from the host's allocator instead. [Arena.Reset] then grows
// the slab to the highest offset used, so from the second call with given shapes on nothing is allocated.
type Arena struct {
	allocator *Allocator
	maxBytes  int
	plan      *slabPlan
}

// slabPlan is a slab and the record of its use. Buffers point to it rather than to the arena, so that one
// which outlives its call keeps its memory.
type slabPlan struct {
	allocator *Allocator
	slab      []byte
	// region holds a large slab.
	region *pages.Region

	mu        sync.Mutex
	gaps      []gap // below top, in order, never adjacent
	top       int
	highest   int
	liveBytes int
}

type gap struct{ start, end int }

// NewArena returns an empty arena that refuses to have more than maxBytes on loan at once.
func (h *Host) NewArena(maxBytes int) *Arena {
	maxBytes = min(maxBytes, math.MaxInt/2) // so that offsets cannot overflow
	return &Arena{allocator: h.allocator, maxBytes: maxBytes, plan: &slabPlan{allocator: h.allocator}}
}

func blockSize(bytes int) int { return max(bytes+aligned.Line-1, aligned.Line) &^ (aligned.Line - 1) }

// Allocate lends a scratch buffer with unspecified contents. The goroutines of one call may use it at once.
func (a *Arena) Allocate(bytes int) (tensor.Buffer, error) {
	p := a.plan
	p.mu.Lock()
	if live := p.liveBytes; bytes < 0 || bytes > min(a.maxBytes-live, tensor.MaxBytes) {
		p.mu.Unlock()
		return tensor.Buffer{}, status.Errorf(status.ResourceExhausted,
			"%d more bytes, beside the %d in use, exceed the limit of %d bytes per call", bytes, live, a.maxBytes)
	}
	size := blockSize(bytes)
	start := p.place(size)
	p.mu.Unlock()

	buffer := tensor.Buffer{Owner: p, Tag: start, Scratch: true}
	if start+size <= len(p.slab) {
		buffer.Bytes = p.slab[start : start+bytes : start+size]
		return buffer, nil
	}
	borrowed, err := p.allocator.Allocate(bytes)
	buffer.Bytes = borrowed.Bytes
	return buffer, err
}

func (p *slabPlan) place(size int) (start int) {
	p.liveBytes += size
	for i := range p.gaps {
		if g := &p.gaps[i]; g.end-g.start >= size {
			start = g.start
			g.start += size
			if g.start == g.end {
				p.gaps = slices.Delete(p.gaps, i, i+1)
			}
			return start
		}
	}
	start = p.top
	p.top += size
	p.highest = max(p.highest, p.top)
	return start
}

// Free implements [tensor.Owner].
func (p *slabPlan) Free(buffer tensor.Buffer) {
	freed := gap{buffer.Tag, buffer.Tag + blockSize(len(buffer.Bytes))}
	if freed.end > len(p.slab) {
		p.allocator.Free(buffer)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.liveBytes -= freed.end - freed.start
	from, _ := slices.BinarySearchFunc(p.gaps, freed.start, func(g gap, start int) int { return g.start - start })
	to := from
	if from > 0 && p.gaps[from-1].end == freed.start {
		from--
		freed.start = p.gaps[from].start
	}
	if to < len(p.gaps) && p.gaps[to].start == freed.end {
		freed.end = p.gaps[to].end
		to++
	}
	if freed.end == p.top {
		p.top, p.gaps = freed.start, p.gaps[:from]
		return
	}
	p.gaps = slices.Replace(p.gaps, from, to, freed)
}

// Reset ends a call. Buffers that are still on loan stay valid: the arena leaves the slab to them.
func (a *Arena) Reset() {
	p := a.plan
	p.mu.Lock()
	size, isFree := p.highest, p.liveBytes == 0
	p.mu.Unlock()
	switch {
	case !isFree:
		a.plan = &slabPlan{allocator: a.allocator}
	case size > len(p.slab):
		a.Clear()
		a.plan.grow(sizeClass(size))
	}
}

// minMappedSlab keeps a small model from occupying a whole huge page.
const minMappedSlab = 1 << 20

func (p *slabPlan) grow(size int) {
	if size < minMappedSlab {
		p.slab = aligned.Bytes(size)
		return
	}
	p.region = pages.NewRegion(size)
	p.slab = p.region.Bytes()[:size]
}

// Clear gives up the memory that the arena keeps between calls. It is for after [Arena.Reset].
func (a *Arena) Clear() {
	if region := a.plan.region; region != nil {
		region.Discard()
	}
	a.plan = &slabPlan{allocator: a.allocator}
}

// SlabBytes returns the size of the memory that the arena keeps between calls.
func (a *Arena) SlabBytes() int { return len(a.plan.slab) }

// LiveBytes returns the size of the buffers on loan.
func (a *Arena) LiveBytes() int {
	a.plan.mu.Lock()
	defer a.plan.mu.Unlock()
	return a.plan.liveBytes
}
