package signalops

import (
	"context"
	"math"
	"math/bits"
	"math/cmplx"
	"slices"
)

// transform replaces a line of one length by its Fourier transform. It serves one goroutine at a time, and gives
// up on a long line when the call has ended.
type transform func(call context.Context, line []complex128)

func newTransform(n int) transform {
	if radices, ok := radicesOf(n); ok {
		return newStockham(n, radices).apply
	}
	return newBluestein(n)
}

// transformElements returns how many complex numbers a transform keeps.
func transformElements(n int) float64 {
	if _, ok := radicesOf(n); ok {
		return 2 * float64(n)
	}
	return float64(n) + 4*float64(nextPowerOfTwo(2*n-1))
}

// invert undoes the transform, but for a factor of the length.
func (t transform) invert(call context.Context, line []complex128) {
	t(call, line)
	slices.Reverse(line[1:])
}

// transformCost is roughly the nanoseconds that a line of n takes.
func transformCost(n int) float64 { return float64(n) * float64(bits.Len(uint(n))) }

func nextPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

// newBluestein computes a transform of any length as a convolution with a chirp, at a length that is a power
// of two. It rests on jk = (j² + k² - (k-j)²)/2.
func newBluestein(n int) transform {
	m := nextPowerOfTwo(2*n - 1)
	chirp := make([]complex128, n)
	filter := make([]complex128, m)
	padded := make([]complex128, m)
	longer := newTransform(m)
	for i := range chirp {
		turn := int64(i) * int64(i) % int64(2*n)
		chirp[i] = cmplx.Rect(1, -math.Pi*float64(turn)/float64(n))
		filter[i] = cmplx.Conj(chirp[i]) / complex(float64(m), 0)
		filter[(m-i)%m] = filter[i]
	}
	longer(context.Background(), filter)
	return func(call context.Context, line []complex128) {
		for i, v := range line {
			padded[i] = v * chirp[i]
		}
		clear(padded[n:])
		longer(call, padded)
		for i, v := range filter {
			padded[i] *= v
		}
		longer.invert(call, padded)
		for i, v := range chirp {
			line[i] = padded[i] * v
		}
	}
}
