package hostctx

import (
	"math/bits"
	"sync"

	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Allocator lends 64-byte-aligned Go memory, and pools what comes back. A buffer that never comes back
// is collected like any Go value.
type Allocator struct {
	mu        sync.Mutex
	maxPooled int
	idle      map[int][][]byte // by capacity
	stats     AllocatorStats
}

// AllocatorStats counts what an [Allocator] has done.
type AllocatorStats struct {
	// Allocations counts the buffers lent, Reuses those of them that came from the pool, and Frees those returned.
	Allocations, Reuses, Frees int64
	// LentBytes is the size of the buffers lent and not returned, whether or not their holders still exist.
	LentBytes int64
	// PooledBytes is the idle memory kept for reuse.
	PooledBytes int64
}

// sizeClass rounds up to one of four sizes per power of two, which wastes at most a fifth.
func sizeClass(bytes int) int {
	step := max(aligned.Line, 1<<max(bits.Len(uint(bytes))-3, 0))
	return max(bytes+step-1, step) &^ (step - 1)
}

// Allocate lends a buffer with unspecified contents.
func (a *Allocator) Allocate(bytes int) (tensor.Buffer, error) {
	class := sizeClass(bytes)
	if bytes < 0 || bytes > tensor.MaxBytes || class < bytes {
		return tensor.Buffer{}, status.Errorf(status.ResourceExhausted, "cannot allocate %d bytes", bytes)
	}
	memory := a.reuse(class)
	if memory == nil {
		memory = aligned.Bytes(class)
	}
	return tensor.Buffer{Bytes: memory[:bytes], Owner: a}, nil
}

func (a *Allocator) reuse(class int) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stats.Allocations++
	a.stats.LentBytes += int64(class)
	idle := a.idle[class]
	if len(idle) == 0 {
		return nil
	}
	last := len(idle) - 1
	memory := idle[last]
	idle[last], a.idle[class] = nil, idle[:last]
	a.stats.Reuses++
	a.stats.PooledBytes -= int64(class)
	return memory
}

// Free takes back a buffer from [Allocator.Allocate].
func (a *Allocator) Free(buffer tensor.Buffer) {
	class := cap(buffer.Bytes)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stats.Frees++
	a.stats.LentBytes -= int64(class)
	if class > a.maxPooled {
		return
	}
	// A full pool starts afresh, so that sizes that are no longer in use do not crowd out those that are.
	if a.idle == nil || a.stats.PooledBytes+int64(class) > int64(a.maxPooled) {
		a.idle, a.stats.PooledBytes = map[int][][]byte{}, 0
	}
	a.idle[class] = append(a.idle[class], buffer.Bytes)
	a.stats.PooledBytes += int64(class)
}

// Stats returns the counters as they are now.
func (a *Allocator) Stats() AllocatorStats {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stats
}

func (a *Allocator) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.idle = nil
	a.maxPooled = 0
	a.stats.PooledBytes = 0
}
