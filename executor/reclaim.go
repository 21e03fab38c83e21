package executor

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
)

const (
	minReclaimBytes = 16 << 20
	// A collection takes time in proportion to the host's whole heap, so it must free this share of it.
	minReclaimShare = 1.0 / 8
)

// reclaimer runs the garbage collector while weights are being packed, so that the next packed weights take
// the place of the last originals. Left to itself, the collector would let both copies of all of them pile up.
type reclaimer struct {
	// dropped counts the bytes since the last collection. It orders nothing.
	dropped atomic.Int64
}

func (r *reclaimer) drop(bytes int) {
	dropped := r.dropped.Add(int64(bytes))
	if dropped < minReclaimBytes {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if float64(dropped) >= minReclaimShare*float64(live[0].Value.Uint64()) && r.dropped.CompareAndSwap(dropped, 0) {
		runtime.GC()
	}
}
