package kernelkit

import "github.com/kfrt/kfrt/fallback"

// Fill sets every element of dst to value.
func Fill[T any](dst []T, value T) {
	const seedLen = 16 // below this, a plain loop beats a call of copy
	seed := dst[:min(len(dst), seedLen)]
	for i := range seed {
		seed[i] = value
	}
	Repeat(dst, len(seed))
}

// Repeat fills dst with copies of its first n elements. n must be positive unless dst is empty.
func Repeat[T any](dst []T, n int) {
	for n < len(dst) {
		n += copy(dst[n:], dst[:n])
	}
}

// Workers returns how many workers a parallel loop of n items of that cost may use, for sizing scratch memory.
func Workers(ctx *fallback.OpKernelContext, n int, cost float64) int {
	if ctx.Host().IsOneChunk(n, cost) {
		return 1
	}
	return ctx.Host().Cores()
}
