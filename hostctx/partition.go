package hostctx

import "math"

// The sizes, in nanoseconds of work, by which a loop is cut into chunks.
const (
	// minChunkCost outweighs a hand-off, and moving the chunk's data to another core's cache.
	minChunkCost = 3_000
	// maxChunkCost bounds how late a cancellation is noticed.
	maxChunkCost = 400_000
	// chunksPerThread leaves enough to steal when one thread starts late or runs slowly.
	chunksPerThread = 8
	// maxChunks is what a share's word can count.
	maxChunks = math.MaxUint16
)

// Width returns among how many threads to share work of that many nanoseconds now: no more than it repays, and
// no more than have a free core. It is at least 1. It depends on the load, so a kernel may use it to choose
// its blocks, but never in a way that changes the order of a sum.
func (h *Host) Width(nanoseconds float64) int {
	return min(h.worthwhileThreads(nanoseconds), 1+h.workers.free())
}

func (h *Host) worthwhileThreads(nanoseconds float64) int {
	if !(nanoseconds >= 2*minChunkCost) {
		return 1
	}
	return int(min(nanoseconds/minChunkCost, float64(h.cores)))
}

// IsOneChunk reports whether a loop of n items is too cheap to be cut up.
func (h *Host) IsOneChunk(n int, cost float64) bool {
	total := float64(n) * cost
	return n == 1 || total < 2*minChunkCost || h.cores == 1 && total < maxChunkCost
}

// chunkCount does not depend on the load.
func (h *Host) chunkCount(n int, cost float64) int {
	if h.IsOneChunk(n, cost) {
		return 1
	}
	total := float64(n) * cost
	threads := float64(h.worthwhileThreads(total))
	perThread := math.Ceil(total / maxChunkCost / threads)
	if threads > 1 {
		perThread = max(perThread, min(chunksPerThread, math.Floor(total/minChunkCost/threads)))
	}
	return max(1, int(min(perThread*threads, float64(n), maxChunks)))
}

// scale returns where part i of n items begins, when they are cut into that many parts.
func scale(n, i, parts int) int { return n/parts*i + int(int64(n%parts)*int64(i)/int64(parts)) }
